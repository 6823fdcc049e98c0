/** Reads claims and acks off shared memory at the step that makes them, and judges each claim. */
import { BY_PORT, FETCH, KIND_MASK } from '../../../src/protocol/memory/format.js';
import {
  ACK_FORMAT,
  ACK_SLOT,
  ACK_WORDS,
  OUTBOX_TAIL,
  SLOT_ATTEMPT,
  SLOT_FORMAT,
  SLOT_ID,
  SLOT_TASK,
  SLOT_WORDS,
} from '../../../src/protocol/memory/layout.js';
import { machine } from '../machine/machine.js';
import { type Claim, nameOfClaim, record, type WorkerRecord } from './record.js';

/** Called after each atomic store, and each compare-and-swap that succeeds. */
export function noteWrite(words: Int32Array, index: number): void {
  const worker = machine.current === machine.main ? undefined : record.currentWorker();
  if (worker === undefined || words.buffer !== worker.boot.words || words.BYTES_PER_ELEMENT !== 4) return;
  const { slots, slotCount, areas } = worker.memory.layout;
  const slot = (index - slots) / SLOT_WORDS;
  if (Number.isInteger(slot) && slot >= 0 && slot < slotCount) noteClaim(worker, slot);
  else if (index === areas[worker.boot.area].base + OUTBOX_TAIL) noteAck(worker, words[index] - 1);
}

function noteClaim(worker: WorkerRecord, slot: number): void {
  const { words, floats, layout } = worker.memory;
  const base = layout.slots + slot * SLOT_WORDS;
  const call = record.calls.get(worker.taskNames.get(words[base + SLOT_TASK]));
  record.check(call, 'acked once', `${worker.thread.name} claimed a slot that no call had filled`);
  if (call === undefined) return;
  const claim: Claim = {
    call,
    slot,
    worker,
    itemId: floats[(base + SLOT_ID) >> 1],
    attempt: words[base + SLOT_ATTEMPT],
    at: machine.time,
    stampedAt: worker.thread.lastClockReading,
    mainStalledMs: machine.main.stalledMs,
    mainBusyMs: machine.main.busyMs,
    heartbeats: [],
    ackedAt: Infinity,
    ackedInTurn: Infinity,
    mustAsk: (words[base + SLOT_FORMAT] & KIND_MASK) === BY_PORT,
    start: undefined,
    failure: undefined,
    reports: 0,
    acksSeen: 0,
    isSaidAccepted: false,
  };
  record.happen(`claims ${nameOfClaim(claim)}`);
  checkClaim(claim);
  worker.claims.push(claim);
  call.claims.push(claim);
  call.onClaim();
}

function noteAck(worker: WorkerRecord, position: number): void {
  const { words, layout } = worker.memory;
  const at = layout.areas[worker.boot.area].acks + (position & (layout.ackCapacity - 1)) * ACK_WORDS;
  const claim = worker.claims.findLast(({ slot }) => slot === words[at + ACK_SLOT]);
  record.check(claim?.ackedAt === Infinity, 'acked once', `${worker.thread.name} acked a slot that it did not hold`);
  if (claim === undefined) return;
  const isFetch = (words[at + ACK_FORMAT] & FETCH) !== 0;
  record.happen(`${isFetch ? 'asks for the input of' : 'acks'} item ${claim.itemId}`);
  record.count(isFetch ? 'inputs by port' : 'acks');
  if (isFetch) claim.mustAsk = false;
  else {
    claim.ackedAt = machine.time;
    claim.ackedInTurn = worker.thread.turnEnds.length;
  }
}

function checkClaim(claim: Claim): void {
  const { call, itemId, attempt, worker } = claim;
  const name = nameOfClaim(claim);
  const isReplayed = call.jobs.some(({ replays }) => replays > 0);
  record.check(call.abortedAt === Infinity || isReplayed, 'as documented', `${name} was claimed after its abort`);
  const group = call.plan.method === 'broadcast' ? worker.boot.group : call.plan.options.group;
  record.check(worker.boot.group === group, 'as documented', `${name} was claimed in another group`);
  if (call.isUnmatched) return;
  const last = call.claims.findLast((other) => other.itemId === itemId);
  record.check(attempt === (last?.attempt ?? 0) + 1, 'acked once', `${name} follows attempt ${last?.attempt ?? 0}`);
  if (last?.failure === undefined) return;
  const dueAt = last.failure.at + last.failure.delayMs;
  record.check(machine.time >= dueAt, 'as documented', `${name} did not wait out its backoff`);
}

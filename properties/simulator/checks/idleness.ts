/** Looks, whenever no thread can run, for a worker that rests beside an item that it may run. */
import { FIRST_OWN_LANE, PARK_WORD, RETIRE, SLOT_WORDS } from '../../../src/protocol/memory/layout.js';
import { ALONE, readyFlagsOf } from '../../../src/protocol/memory/slot.js';
import { PARKED, RUNNING } from '../../../src/protocol/sleep/parking.js';
import { machine } from '../machine/machine.js';
import { type Job, record, type WorkerRecord } from './record.js';

/** A thread that is held up may have swallowed a wake-up, which the pool's maintenance makes good within this time. */
const MAINTENANCE_MS = 300;

function wordOf({ memory, boot }: WorkerRecord, field: number): number {
  return memory.words[memory.layout.areas[boot.area].base + field];
}

function hasReadyItem(worker: WorkerRecord, isEmpty: boolean): boolean {
  const { words, layout } = worker.memory;
  let found = false;
  for (const [index, { firstSlot, slots }] of layout.lanes.entries()) {
    if (index >= FIRST_OWN_LANE && index !== FIRST_OWN_LANE + worker.boot.index) continue;
    for (let slot = firstSlot; slot < firstSlot + slots; slot++) {
      const flags = readyFlagsOf(words[layout.slots + slot * SLOT_WORDS]);
      // A suspect hides the items behind it from a worker that has others in flight.
      if (flags !== undefined && (flags & ALONE) !== 0 && !isEmpty) return false;
      found ||= flags !== undefined;
    }
  }
  return found;
}

/** A job that nothing holds back, and that the pool has never let a worker claim. */
function isOverlooked({ call, isWaiting, submittedAt }: Job, { boot }: WorkerRecord): boolean {
  const isFree = call.plan.method === 'run' && call.affinity === undefined && call.plan.options.group === boot.group;
  const isDue =
    call.delayMs === 0 || machine.time > submittedAt + call.delayMs + MAINTENANCE_MS + machine.main.stalledMs;
  return isWaiting && isFree && isDue && call.claims.length === 0;
}

function restsBesideWork(worker: WorkerRecord): boolean {
  const { thread, claims, guests, termination } = worker;
  if (!thread.isAlive || !thread.isAtRest() || termination !== undefined || wordOf(worker, RETIRE) !== 0) return false;
  const isEmpty = guests === 0 && claims.every(({ ackedAt }) => ackedAt < Infinity);
  if (wordOf(worker, PARK_WORD) !== PARKED && !(isEmpty && claims.length > 0)) return false;
  return hasReadyItem(worker, isEmpty) || (isEmpty && record.jobs.some((job) => isOverlooked(job, worker)));
}

function mayOweWakeUp(worker: WorkerRecord): boolean {
  const { thread, hasExited } = worker;
  if (!thread.isAlive) return !hasExited;
  return thread.stalls > 0 || (thread.turn !== undefined && wordOf(worker, PARK_WORD) !== RUNNING);
}

export class Idleness {
  private wastedMs = 0;

  /** The clock is about to jump by `ms`. */
  look(ms: number): void {
    const idler = machine.main.isAtRest() ? record.workers.find(restsBesideWork) : undefined;
    this.wastedMs = idler === undefined ? 0 : this.wastedMs + ms;
    if (idler === undefined) return;
    const isExcused = this.wastedMs <= MAINTENANCE_MS && record.workers.some(mayOweWakeUp);
    record.check(isExcused, 'work conserving', `${idler.thread.name} rests beside an item that it may run`);
  }
}

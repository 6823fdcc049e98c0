/** Judges each attempt that the pool says has failed against what really became of it. */
import type { FailedAttempt } from '../../../src/api/errors.js';
import type { DeadLetter, RedeliveryEvent } from '../../../src/api/pool-types.js';
import { machine } from '../machine/machine.js';
import { isInputOf, isTransfer } from './payloads.js';
import { type Call, type Claim, nameOfClaim, openClaims, ROUNDING_MS, record } from './record.js';

function checkCrash(claim: Claim, isCharged: boolean): void {
  const { worker, call } = claim;
  const name = nameOfClaim(claim);
  const isGone = !worker.thread.isAlive || worker.termination !== undefined;
  record.check(isGone, 'a crash is a redelivery', `${name} is said to have crashed, on a thread that lives`);
  // An item that a host function waits for shares the fate of the task that waits for that function.
  if (call.maxAttempts === 1 || openClaims(worker).some((other) => other.call.name === 'nested')) return;
  const hadCompany = openClaims(worker).length > 1;
  const isBystander = worker.termination === 'grace';
  if (isCharged)
    record.check(!hadCompany && !isBystander, 'one victim', `${name} was charged for what may be another's fault`);
  else
    record.check(
      hadCompany || worker.termination !== undefined,
      'one victim',
      `${name} died alone, and was not charged`,
    );
}

export function checkExpiry(claim: Claim, reason: 'lease' | 'timeout'): void {
  const { call, stampedAt, heartbeats } = claim;
  const renewals = heartbeats.filter(([, endedAt]) => endedAt < machine.main.turnStartedAt);
  const renewedAt = Math.max(stampedAt, ...renewals.map(([beganAt]) => beganAt));
  const dueAt = reason === 'lease' ? renewedAt + call.leaseMs : stampedAt + call.timeoutMs;
  const problem = `the ${reason} of ${nameOfClaim(claim)} ended ${(dueAt - machine.time).toFixed(2)} ms early`;
  record.check(machine.time + ROUNDING_MS >= dueAt, 'one victim', problem);
  record.check(
    claim.ackedAt >= machine.main.turnStartedAt,
    'acked once',
    `${nameOfClaim(claim)} expired after its ack`,
  );
}

function checkFailure(claim: Claim, { reason, cause }: FailedAttempt, isCharged: boolean, delayMs: number): void {
  const { call, start, worker } = claim;
  const name = nameOfClaim(claim);
  record.check(claim.failure === undefined, 'acked once', `${name} failed twice`);
  claim.failure = { at: machine.main.turnStartedAt, delayMs, isCharged };
  if (reason === 'error') {
    record.check(start?.outcome === 'threw' && isCharged, 'acked once', `${name} is said to have thrown ${cause}`);
  } else if (reason === 'crash') {
    record.check(claim.ackedAt >= machine.main.turnStartedAt, 'acked once', `${name} was acked, and yet lost`);
    checkCrash(claim, isCharged);
  } else {
    checkExpiry(claim, reason);
    const hadCompany = worker.claims.some((other) => other !== claim && other.ackedAt >= claim.at);
    record.check(isCharged || hadCompany, 'one victim', `${name} expired alone, and was not charged`);
  }
  const mayRetry = call.retryOnError === true || call.retryOnError === 'asks' || start?.mishap === 'asksForRetry';
  const isLoss = reason === 'crash' || reason === 'lease' || !isCharged;
  record.check(isLoss || mayRetry, 'as documented', `${name} was retried against its retryOnError`);
}

/** Charges are counted afresh after each dead letter. */
function chargesOf(call: Call, itemId: number): number {
  return call.claims.filter((claim) => claim.itemId === itemId && claim.failure?.isCharged).length;
}

export function checkRedelivery(event: RedeliveryEvent): void {
  const { id, task, attempt, reason, charged, delayMs } = event;
  record.happen(`redelivers item ${id} after attempt ${attempt}: ${reason}, ${charged ? 'charged' : 'not charged'}`);
  record.count('redeliveries');
  const call = record.calls.get(task) as Call;
  if (call.isUnmatched) return;
  const claim = call.claims.find((other) => other.itemId === id && other.attempt === attempt);
  record.check(claim, 'a crash is a redelivery', `item ${id} lost attempt ${attempt}, which nobody had claimed`);
  if (claim === undefined) return;
  checkFailure(claim, event, charged, delayMs);
  const hasAttemptsLeft = !charged || chargesOf(call, id) % call.maxAttempts !== 0;
  record.check(hasAttemptsLeft && call.maxAttempts > 1, 'acked once', `item ${id} is delivered beyond its maxAttempts`);
}

export function checkDeadLetter({ id, task, input, attempts }: DeadLetter): void {
  record.tell(`makes item ${id} a dead letter`);
  record.count('dead letters');
  const call = record.calls.get(task) as Call;
  record.check(attempts.length === call.maxAttempts, 'never lost', `item ${id} died after ${attempts.length} attempts`);
  if (call.isUnmatched) return;
  const claim = call.claims.findLast((other) => other.itemId === id);
  record.check(claim, 'a crash is a redelivery', `item ${id} is a dead letter, and nobody had claimed it`);
  if (claim === undefined) return;
  checkFailure(claim, attempts[attempts.length - 1], true, 0);
  record.check(chargesOf(call, id) % call.maxAttempts === 0, 'never lost', `item ${id} died with attempts left`);
  const isKept = isTransfer(call.plan.input) || call.jobs.some((job) => isInputOf(job, input));
  record.check(isKept, 'the same input', `the dead letter of item ${id} has another input`);
}

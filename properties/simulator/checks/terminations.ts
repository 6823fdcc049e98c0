/** Judges each termination of a thread: the pool may end only one that is dead, unwanted, or running unwanted work. */
import { machine } from '../machine/machine.js';
import { type Claim, openClaims, ROUNDING_MS, record, type WorkerRecord } from './record.js';

/** A thread that has been silent for about this long under a lease cannot be told from one that hangs. */
const HUNG_AFTER_MS = 900;

/** The soonest that the pool may have given an attempt up. */
export function unwantedFrom({ call, stampedAt }: Claim): number {
  const limitAt = stampedAt + Math.min(call.leaseMs, call.timeoutMs);
  // A loop drops its other items when one fails or its reader leaves, and those may be watched for any reason.
  const closedAt = call.plan.method === 'iterate' ? record.closedAt : Infinity;
  return Math.min(
    closedAt,
    call.abortingAt,
    call.jobs[0].submittedAt + call.deadlineMs,
    call.isUnmatched ? 0 : limitAt,
  );
}

function outlastsGrace(worker: WorkerRecord): boolean {
  const isOverdue = (claim: Claim): boolean =>
    !claim.mustAsk && unwantedFrom(claim) + claim.call.graceMs <= machine.time + ROUNDING_MS;
  const { thread, claims, guests } = worker;
  const hasForks = [...record.calls.values()].some(({ plan }) => plan.children > 0);
  const overlapsThisTurn = (turn: number): boolean => (thread.turnEnds[turn] ?? Infinity) > machine.main.turnStartedAt;
  // A worker leaves its cell later in the turn in which it acks, and can be doomed until then.
  if (claims.some((claim) => claim.ackedAt < Infinity && overlapsThisTurn(claim.ackedInTurn) && isOverdue(claim)))
    return true;
  // One that has been held up, or has stolen a child, cannot be told from one that runs on.
  if (!thread.isAtRest()) {
    const isHeldUp = thread.stalledMs + machine.main.stalledMs >= HUNG_AFTER_MS;
    return isHeldUp || hasForks || openClaims(worker).some(isOverdue);
  }
  if (hasForks && overlapsThisTurn(thread.turnEnds.length - 1)) return true;
  // One that rests must have a task to answer for, and not just an input that it is waiting for.
  const isRunning = ({ start, call, ackedAt }: Claim): boolean =>
    start !== undefined || call.isUnmatched || ackedAt < Infinity || call.graceMs === 0;
  return guests > 0 || openClaims(worker).some((claim) => isOverdue(claim) && isRunning(claim));
}

export function checkTermination(worker: WorkerRecord): void {
  const { name, isAlive } = worker.thread;
  record.happen(`terminates ${name}`);
  if (record.isKilling) worker.termination = 'killed';
  else if (machine.time >= record.destroyedAt) worker.termination = 'closed';
  else if (!isAlive) worker.termination = 'dead';
  else worker.termination = 'grace';
  record.count(`terminations (${worker.termination})`);
  record.check(worker.termination !== 'grace' || outlastsGrace(worker), 'one victim', `${name} is healthy`);
}

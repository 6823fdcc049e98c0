/** Judges what the pool tells metrics and tracing: each attempt and each ack once, and as it really was. */
import type { AttemptReport, Observer } from '../../../src/pool/extension.js';
import { type Claim, nameOfClaim, record } from './record.js';

function claimOf(itemId: number, attempt: number): Claim | undefined {
  const claims = record.workers.flatMap((worker) => worker.claims);
  return claims.find((claim) => claim.itemId === itemId && claim.attempt === attempt && !claim.call.isUnmatched);
}

function checkReport({
  itemId,
  attempt,
  task,
  workerId,
  outcome,
  queuedAt,
  startedAt,
  endedAt,
  token,
}: AttemptReport): void {
  if (record.calls.get(task)?.isUnmatched) return;
  const claim = claimOf(itemId, attempt);
  record.check(
    claim && claim.reports++ === 0,
    'acked once',
    `attempt ${attempt} of item ${itemId} is reported wrongly`,
  );
  if (claim === undefined) return;
  const { start, call, worker, at } = claim;
  const ending = start?.mishap === 'unsendable' || start?.outcome === 'threw' ? 'error' : 'completed';
  const isAcked = outcome === 'completed' || outcome === 'error';
  const isTrue =
    task === call.name && token === task && workerId === worker.boot.workerId && (!isAcked || outcome === ending);
  const isInOrder = queuedAt <= at && queuedAt <= startedAt && startedAt <= endedAt && (!isAcked || at <= startedAt);
  record.check(isTrue && isInOrder, 'as documented', `the report of ${nameOfClaim(claim)} is wrong`);
}

export function checkingObserver(react: () => void): Observer {
  return {
    submitted: (task) => task,
    attempted(report) {
      checkReport(report);
      react();
    },
    acked(itemId, attempt, isAccepted) {
      const claim = claimOf(itemId, attempt);
      if (claim === undefined) return;
      claim.isSaidAccepted = isAccepted;
      const isTrue = claim.ackedAt < Infinity && claim.acksSeen++ === 0 && !(isAccepted && claim.failure);
      record.check(isTrue, 'acked once', `the ack of ${nameOfClaim(claim)} is reported wrongly`);
    },
  };
}

/** Called when nothing is left to happen. */
export function checkAllReported(): void {
  for (const claim of record.workers.flatMap((worker) => worker.claims)) {
    const isHeard = claim.reports === 1 && claim.acksSeen === (claim.ackedAt < Infinity ? 1 : 0);
    const isReplayed = claim.call.jobs.some(({ replays }) => replays > 0);
    record.check(
      isHeard || claim.call.isUnmatched || isReplayed,
      'one victim',
      `observers did not hear all of ${nameOfClaim(claim)}`,
    );
  }
}

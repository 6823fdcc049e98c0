/** Judges how each job ends: a result must be its own and current, and an error must have a cause. */
import { machine } from '../machine/machine.js';
import { checkExpiry } from './failures.js';
import { idOf } from './payloads.js';
import { type Call, deadlineActedOnBy, type Job, ROUNDING_MS, record, SLACK_MS, type Start } from './record.js';

/** The callers of one key share an item, and so its outcome. */
function isStartOf(job: Job, start: Start | undefined): start is Start {
  return start?.job === job || (job.call.plan.method === 'keyed' && start?.job.call === job.call);
}

function checkCurrent(start: Start): void {
  const { claim, job } = start;
  record.check(!start.sawAborted, 'acked once', `job ${job.id} ended as an attempt that had been given up`);
  if (claim === undefined) return;
  const latest = job.call.claims.findLast(({ itemId }) => itemId === claim.itemId);
  const isCurrent = claim === latest && claim.ackedAt < Infinity && claim.failure === undefined;
  record.check(
    isCurrent,
    'acked once',
    `job ${job.id} ended as attempt ${claim.attempt}, which was not its current one`,
  );
  const isHeard = claim.isSaidAccepted || !record.scenario.isObserved;
  record.check(isHeard, 'acked once', `observers were not told that the ack of job ${job.id} was accepted`);
}

export function checkResult(job: Job, value: unknown): void {
  const { plan } = job.call;
  const start = record.starts[idOf(value, plan.result)];
  record.count('results');
  record.check(
    isStartOf(job, start) && start.outcome === 'returned',
    'acked once',
    `job ${job.id} got a result that is not its own`,
  );
  if (machine.isHalted) return;
  checkCurrent(start);
  const hasHeardAll = plan.method !== 'run' || job.replays > 0 || start.reportsHeard === plan.reports;
  record.check(hasHeardAll, 'as documented', `job ${job.id} ended before its progress was heard`);
}

export function checkYielded(job: Job, value: unknown, index: number): void {
  record.count('yielded values');
  const isNext = idOf(value, job.call.plan.result) === index;
  record.check(isNext, 'acked once', `job ${job.id} gave another value in place of number ${index}`);
}

export function checkProgress(job: Job, [serial, number]: [number, number]): void {
  const start = record.starts[serial];
  record.check(
    start?.job === job && start.reportsHeard++ === number,
    'as documented',
    `job ${job.id} heard progress out of turn`,
  );
  record.check(job.settledAt === Infinity, 'as documented', `job ${job.id} heard progress after it had ended`);
  const isStale = (start.claim?.failure?.at ?? Infinity) < machine.main.turnStartedAt;
  record.check(!isStale, 'acked once', `job ${job.id} heard progress from an attempt that had been given up`);
}

function hasExpired(job: Job): boolean {
  const { claims, isUnmatched, timeoutMs, retryOnError } = job.call;
  if (isUnmatched) return machine.time >= job.submittedAt + timeoutMs;
  const mayBeOwn = claims.filter(
    ({ start, failure }) => failure === undefined && (start === undefined || isStartOf(job, start)),
  );
  // A generator's reader meets the error only when it next reads, which may be after a stale ack.
  if (mayBeOwn.length === 1 && job.call.plan.method !== 'iterate') checkExpiry(mayBeOwn[0], 'timeout');
  const isFinal = retryOnError !== true && retryOnError !== 'asks';
  return isFinal && mayBeOwn.some(({ stampedAt }) => machine.time + ROUNDING_MS >= stampedAt + timeoutMs);
}

function mayBeClosed({ call, submittedAt }: Job, wasAccepted: boolean): boolean {
  if (machine.time >= record.destroyedAt) return true;
  const wasWaitedFor =
    wasAccepted &&
    submittedAt < record.closedAt &&
    call.delayMs === 0 &&
    !['stream', 'iterate'].includes(call.plan.method);
  return record.closedAt < Infinity && !wasWaitedFor;
}

function hasThrown(job: Job, { serial }: { serial?: number }): boolean {
  const start = record.starts[serial ?? -1];
  if (!isStartOf(job, start) || start.outcome !== 'threw') return false;
  checkCurrent(start);
  return job.call.retryOnError !== true && job.call.retryOnError !== 'asks';
}

function hasMishap(call: Call, mishap: string): boolean {
  return call.jobs.some(({ starts }) => starts.some((start) => start.mishap === mishap));
}

function blocksOnHost({ job, hostCalls }: Start): boolean {
  return hostCalls > 0 && job.call.plan.host === 'callsPool' && !job.call.plan.isAsync;
}

function hasCause(job: Job, error: { code?: string; serial?: number }, wasAccepted: boolean): boolean {
  const { call } = job;
  switch (error.code) {
    case 'ABORT_ERR':
      return call.abortingAt < Infinity;
    case 'SKUA_DEADLINE':
      return machine.time >= (call.isUnmatched ? call.jobs[0] : job).submittedAt + call.deadlineMs;
    case 'SKUA_TIMEOUT':
      return hasExpired(job);
    case 'SKUA_CLOSED':
      return mayBeClosed(job, wasAccepted);
    case 'SKUA_QUEUE_FULL':
      return (!wasAccepted || call.plan.method === 'broadcast') && record.scenario.pool.maxQueue !== undefined;
    case 'SKUA_DEADLOCK':
      return call.name === 'nested' && record.starts.some(blocksOnHost);
    case 'SKUA_LOAD_FAILED':
      return record.workers.filter(({ thread, claims }) => !thread.isAlive && claims.length === 0).length >= 2;
    case 'SKUA_UNCLONEABLE':
      return hasMishap(call, 'unsendable');
    case 'SKUA_DEAD_LETTER':
      // Its event, which follows in this turn, is judged attempt by attempt.
      record.count('calls that ended as dead letters');
      return call.claims.length > 0;
    default:
      return hasThrown(job, error);
  }
}

/** `wasAccepted`: the call's promise was still pending when its method returned. */
export function checkError(job: Job, error: unknown, wasAccepted: boolean): void {
  record.count('errors');
  const isJustified = typeof error === 'object' && error !== null && hasCause(job, error, wasAccepted);
  record.check(isJustified, 'never lost', `job ${job.id} was rejected without cause: ${error}`);
}

/** Called when the job's promise settles, however it does. */
export function noteSettled(job: Job): void {
  const { turnStartedAt, stalledMs } = machine.main;
  const isInTime = turnStartedAt <= deadlineActedOnBy(job) + SLACK_MS + stalledMs;
  record.check(isInTime || job.replays > 0, 'as documented', `job ${job.id} outlasted its deadlineMs`);
  job.isWaiting = false;
  job.settledAt = machine.time;
}

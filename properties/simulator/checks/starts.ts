/** Judges what a task sees when it starts and when it ends. */
import type { TaskContext } from '../../../src/api/task-types.js';
import { machine } from '../machine/machine.js';
import { deadlineActedOnBy, type Job, nameOfClaim, record, SLACK_MS, type Start } from './record.js';
import { unwantedFrom } from './terminations.js';

function checkAffinity({ job, worker }: Start): void {
  const { affinity, plan } = job.call;
  if (affinity === undefined || job.replays > 0) return;
  for (const other of record.jobs) {
    const isKin = other.call.affinity === affinity && other.call.plan.options.group === plan.options.group;
    if (!isKin || other.replays > 0) continue;
    for (const start of other.starts) {
      const isGone = !start.worker.thread.isAlive || start.worker.termination !== undefined;
      const isOver = start.outcome !== 'running' || isGone || worker.termination !== undefined;
      record.check(isOver, 'as documented', `job ${job.id} started beside job ${other.id}, of the same affinity`);
      record.check(
        start.worker.boot.workerId === worker.boot.workerId,
        'as documented',
        `job ${job.id} left its worker`,
      );
    }
    const isAhead = other.isWaiting && other.id < job.id && other.starts.length === 0 && other.call === job.call;
    const mayHaveEnded =
      other.call.claims.length > other.id - other.call.jobs[0].id ||
      other.call.abortingAt < Infinity ||
      other.call.deadlineMs < Infinity ||
      record.closedAt < Infinity;
    record.check(!isAhead || mayHaveEnded, 'as documented', `job ${job.id} started ahead of job ${other.id}`);
  }
}

export function noteStart(job: Job, context: TaskContext): Start {
  const { call } = job;
  const worker = record.currentWorker();
  const isOfItem = ({ itemId, attempt }: { itemId: number; attempt: number }): boolean =>
    itemId === context.itemId && attempt === context.attempt;
  const claim = call.isUnmatched ? undefined : worker.claims.find(isOfItem);
  const { mishaps, isPoison } = call.plan;
  const isUnlucky = job === call.jobs[Math.min(call.plan.count >> 1, call.jobs.length - 1)];
  const mishap = isUnlucky ? (mishaps[job.starts.length] ?? (isPoison ? mishaps.at(-1) : undefined)) : undefined;
  const serial = record.starts.length;
  const start: Start = {
    serial,
    job,
    worker,
    claim,
    mishap,
    outcome: 'running',
    sawAborted: false,
    reportsHeard: 0,
    hostCalls: 0,
  };
  const name = `job ${job.id}`;
  record.tell(`starts ${name}${mishap ? `, which ${mishap}` : ''}`);
  record.check(
    call.isUnmatched || (claim?.call === call && !claim.start),
    'acked once',
    `${name} started without a claim of its own`,
  );
  const mayRepeat = call.maxAttempts > 1 || call.plan.method === 'broadcast';
  record.check(
    mayRepeat || job.starts.length <= job.replays,
    'acked once',
    `${name} is at most once, and started again`,
  );
  record.check(machine.time >= job.submittedAt + call.delayMs, 'as documented', `${name} started within its delayMs`);
  record.check(context.workerId === worker.boot.workerId, 'as documented', `${name} was told another workerId`);
  record.check(
    context.context === (record.scenario.hasContext ? 'captured' : undefined),
    'the same input',
    `${name} got another context`,
  );
  record.check(
    context.key === (call.plan.method === 'keyed' ? 'key' : undefined),
    'the same input',
    `${name} got another key`,
  );
  const isCurrent = worker.version >= record.sticky.version || (claim?.at ?? worker.claims[0].at) < record.sticky.at;
  record.check(isCurrent, 'as documented', `${name} started on a thread that lacks its sticky state`);
  checkAffinity(start);
  if (claim) claim.start = start;
  job.starts.push(start);
  record.starts.push(start);
  return start;
}

/** `isAborted` is what `ctx.aborted` said, in a read that began at `readAt`. */
export function noteEnd(start: Start, outcome: Start['outcome'], isAborted: boolean, readAt: number): void {
  const { claim, job, worker } = start;
  start.outcome = outcome;
  start.sawAborted = isAborted;
  if (claim === undefined || job.replays > 0 || worker.termination !== undefined) return;
  const name = nameOfClaim(claim);
  record.check(
    !isAborted || unwantedFrom(claim) <= machine.time,
    'one victim',
    `${name} was signalled while it was wanted`,
  );
  record.check(isAborted || job.call.abortedAt >= readAt, 'as documented', `${name} was not told of its abort`);
  const { graceMs, plan } = job.call;
  const limitMs =
    plan.heartbeats || plan.method === 'iterate' ? job.call.timeoutMs : Math.min(job.call.timeoutMs, job.call.leaseMs);
  const overAt = Math.min(
    job.call.abortedAt,
    // As with a deadline, the main thread's other events may all go before the watchdog's timer.
    claim.at + limitMs + machine.main.busyMs - claim.mainBusyMs,
    plan.method === 'keyed' ? Infinity : deadlineActedOnBy(job),
  );
  const lateMs = readAt - overAt - SLACK_MS - machine.main.stalledMs - worker.thread.stalledMs;
  const mayHaveWaited = job.call.plan.input !== 'number' && overAt !== job.call.abortedAt && worker.claims.length > 1;
  record.check(
    lateMs <= 0 || isAborted || mayHaveWaited,
    'as documented',
    `${name} outlasted its limit, and was not signalled`,
  );
  record.check(
    lateMs <= graceMs || mayHaveWaited,
    'as documented',
    `${name} outlasted its graceMs, and kept its thread`,
  );
}

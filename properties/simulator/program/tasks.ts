/** The task module of a simulated pool: one task for each call, which does what the call's plan says. */
import { retryAfter } from '../../../src/api/retry-after.js';
import type { TaskContext } from '../../../src/api/task-types.js';
import { transfer } from '../../../src/api/transfer.js';
import { StrayError } from '../checks/monitor.js';
import { buffersOf, idOf, isTransfer, makeValue, spoil, type Value } from '../checks/payloads.js';
import { type Call, type Job, record, type Start } from '../checks/record.js';
import { noteEnd, noteStart } from '../checks/starts.js';
import { machine } from '../machine/machine.js';
import { setTimeout } from '../node/clock.js';
import { block, exitThread } from '../node/threads.js';

/** Far beyond any limit and its grace. */
const HANG_MS = 250;
/** Beyond the time after which the pool calls a thread stuck. */
const NATIVE_MS = 900;
const BEAT_MS = 4;

/** A task is written once, as a generator of the waits in it, and run either synchronously or with timers. */
type Work<Result> = Generator<number, Result, void>;

function runBlocking<Result>(work: Work<Result>): Result {
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    block(step.value);
  }
}

async function runAwaiting<Result>(work: Work<Result>): Promise<Result> {
  await undefined;
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    const ms = step.value;
    await new Promise<void>((resolve) => setTimeout(resolve, ms));
  }
}

function beat({ claim }: Start, context: TaskContext): void {
  const beganAt = machine.time;
  context.heartbeat();
  claim?.heartbeats.push([beganAt, machine.time]);
}

function* perform(start: Start, context: TaskContext): Work<Value> {
  const { serial, mishap, worker, job } = start;
  const { plan } = job.call;
  const children = Array.from({ length: plan.children }, (_, index) => index);
  const handles = [];
  try {
    for (const index of children)
      handles.push(
        context.fork('child', { serial, value: makeValue(index, plan.result === 'large' ? 'large' : 'number') }),
      );
    for (let number = 0; number < plan.reports; number++) context.progress([serial, number]);
    for (let leftMs = plan.ms; leftMs > 0; leftMs -= plan.heartbeats ? BEAT_MS : leftMs) {
      yield plan.heartbeats ? Math.min(BEAT_MS, leftMs) : leftMs;
      if (plan.heartbeats) beat(start, context);
    }
    if (mishap === 'exits') exitThread(7);
    if (mishap === 'crashes') worker.handle.die(1, new Error('out of memory'));
    if (mishap === 'crashes') block(0);
    if (mishap === 'hangs') yield HANG_MS;
    for (let ms = 1; mishap === 'heeds' && ms < HANG_MS && !context.aborted; ms *= 2) yield ms;
    if (mishap === 'native') callNative(start);
    if (mishap === 'throwsLater') setTimeout(throwStray, 2);
    if (mishap === 'throws') throw Object.assign(new Error(`job ${job.id} threw`), { serial });
    if (mishap === 'asksForRetry') throw retryAfter(3);
    for (const index of children) {
      const echo = handles[index].join();
      record.check(
        idOf(echo, plan.result === 'large' ? 'large' : 'number') === index,
        'acked once',
        `job ${job.id} joined another's child`,
      );
    }
  } catch (error) {
    end(start, 'threw', context);
    throw error;
  }
  end(start, 'returned', context);
  if (mishap === 'unsendable') return (() => {}) as never;
  const result = makeValue(serial, plan.result);
  return isTransfer(plan.result) ? (transfer(result, buffersOf(result)) as never) : result;
}

function throwStray(): never {
  throw new StrayError();
}

function callNative({ worker }: Start): void {
  worker.handle.isInNativeCall = true;
  machine.after(NATIVE_MS, () => {
    worker.handle.isInNativeCall = false;
    if (worker.termination !== undefined) worker.handle.die(1);
  });
  block(NATIVE_MS);
}

function end(start: Start, outcome: Start['outcome'], context: TaskContext): void {
  const readAt = machine.time;
  noteEnd(start, outcome, context.aborted, readAt);
}

function child({ serial, value }: { serial: number; value: Value }): Value {
  const worker = record.currentWorker();
  const parent = record.starts[serial];
  const guests = worker === parent.worker ? 0 : 1;
  if (guests > 0) record.count('stolen children');
  worker.guests += guests;
  block(parent.job.call.plan.ms + 0.05);
  worker.guests -= guests;
  return value;
}

function startJob(job: Job | undefined, call: Call, context: TaskContext): Work<Value> {
  record.check(job?.call === call, 'the same input', `${call.name} got an input that it was not given`);
  if (machine.isHalted) block(Infinity);
  return perform(noteStart(job as Job, context), context);
}

function taskOf(name: string): (input: never, context: TaskContext) => unknown {
  return (input: Value | Value[] | { start: number; end: number }, context) => {
    const call = record.calls.get(name) as Call;
    const jobOf = (value: unknown): Job => record.jobs[idOf(value, call.plan.input)];
    if (call.plan.method === 'range' || call.plan.method === 'reduce') {
      const { start, end } = input as { start: number; end: number };
      const results: Value[] = [];
      for (const job of Array.isArray(input) ? input.map(jobOf) : call.jobs.slice(start, end)) {
        results.push(runBlocking(startJob(job, call, context)));
      }
      return results;
    }
    const work = startJob(jobOf(input), call, context);
    spoil(input);
    return call.plan.isAsync ? runAwaiting(work) : runBlocking(work);
  };
}

export function taskModule(names: string[]): Record<string, unknown> {
  return { child, ...Object.fromEntries(names.map((name) => [name, taskOf(name)])) };
}

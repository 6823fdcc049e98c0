/** What one start of a simulated task does: it forks, reports, waits, calls the host, yields, and meets its mishap. */
import { retryAfter } from '../../../src/api/retry-after.js';
import type { AnyTasks, TaskContext } from '../../../src/api/task-types.js';
import { transfer } from '../../../src/api/transfer.js';
import { StrayError } from '../checks/monitor.js';
import { buffersOf, idOf, isTransfer, makeValue, type Value } from '../checks/payloads.js';
import { record, type Start } from '../checks/record.js';
import { noteEnd } from '../checks/starts.js';
import { machine } from '../machine/machine.js';
import { setTimeout } from '../node/clock.js';
import { block, exitThread } from '../node/threads.js';
import type { Payload } from '../scenario.js';

/** Far beyond any limit and its grace. */
const HANG_MS = 200;
/** Beyond the time after which the pool calls a thread stuck. */
const NATIVE_MS = 650;
const BEAT_MS = 4;

/**
 * Work is written once, and run either synchronously or with timers. It yields a time to wait, a promise that never
 * rejects, or a value for the reader in an array.
 */
export type Work = Generator<number | Promise<unknown> | [Value], Value, void>;

export interface Host {
  /** With `callsPool`, it first waits for an item of its own. */
  echo(serial: number, value: Value, callsPool: boolean): Promise<Value> | Value;
}

function sent(id: number, payload: Payload): Value {
  const value = makeValue(id, payload);
  return isTransfer(payload) ? (transfer(value, buffersOf(value)) as never) : value;
}

/** What children and the host are given, and give back. */
export function echoPayload({ job }: Start): Payload {
  return job.call.plan.result === 'large' ? 'large' : 'number';
}

function checkEcho(start: Start, echo: unknown, id: number): void {
  record.check(
    idOf(echo, echoPayload(start)) === id,
    'acked once',
    `job ${start.job.id} got an answer that is not its own`,
  );
}

function beat({ claim }: Start, context: TaskContext): void {
  const beganAt = machine.time;
  context.heartbeat();
  claim?.heartbeats.push([beganAt, machine.time]);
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

function suffer(start: Start): void {
  const { mishap, worker, job, serial } = start;
  if (mishap === 'crashes') worker.handle.die(1, new Error('out of memory'));
  if (mishap === 'exits' || mishap === 'crashes') exitThread(7);
  if (mishap === 'native') callNative(start);
  if (mishap === 'throwsLater') setTimeout(throwStray, 2);
  if (mishap === 'throws') throw Object.assign(new Error(`job ${job.id} threw`), { serial });
  if (mishap === 'asksForRetry') throw retryAfter(3);
}

export function* perform(start: Start, context: TaskContext): Work {
  const { serial, mishap, job } = start;
  const { plan } = job.call;
  const { host, hostSync } = context as unknown as TaskContext<AnyTasks, Host>;
  const values = plan.method === 'iterate' ? plan.count : 0;
  const children = [];
  let outcome: Start['outcome'] = 'threw';
  try {
    for (let index = 0; index < plan.children; index++) {
      children.push(context.fork('child', { serial, value: makeValue(index, echoPayload(start)) }));
    }
    for (let number = 0; number < plan.reports; number++) context.progress([serial, number]);
    for (let index = 0; index < values / 2; index++) yield [sent(index, plan.result)];
    for (let leftMs = plan.ms; leftMs > 0; leftMs -= plan.heartbeats ? BEAT_MS : leftMs) {
      yield plan.heartbeats ? Math.min(BEAT_MS, leftMs) : leftMs;
      if (plan.heartbeats) beat(start, context);
    }
    if (plan.host !== undefined) {
      const args = [serial, makeValue(serial, echoPayload(start)), plan.host === 'callsPool'] as const;
      let answer: { value: unknown } | { error: unknown } = { value: undefined };
      if (!plan.isAsync) answer = { value: hostSync.echo(...args) };
      else
        yield host.echo(...args).then(
          (value) => {
            answer = { value };
          },
          (error) => {
            answer = { error };
          },
        );
      if ('error' in answer) throw answer.error;
      checkEcho(start, answer.value, serial);
    }
    if (mishap === 'hangs') yield HANG_MS;
    for (let ms = 1; mishap === 'heeds' && ms < HANG_MS / 2 && !context.aborted; ms *= 2) yield ms;
    suffer(start);
    for (let index = Math.ceil(values / 2); index < values; index++) yield [sent(index, plan.result)];
    for (const [index, handle] of children.entries()) checkEcho(start, handle.join(), index);
    outcome = 'returned';
  } finally {
    const readAt = machine.time;
    noteEnd(start, outcome, context.aborted, readAt);
  }
  return mishap === 'unsendable' ? ((() => {}) as never) : sent(serial, plan.result);
}

export function child({ serial, value }: { serial: number; value: Value }): Value {
  const worker = record.currentWorker();
  const parent = record.starts[serial];
  const guests = worker === parent.worker ? 0 : 1;
  if (guests > 0) record.count('stolen children');
  worker.guests += guests;
  block(parent.job.call.plan.ms + 0.05);
  worker.guests -= guests;
  return value;
}

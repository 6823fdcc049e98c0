/** Makes the calls of a scenario through the pool's public methods, and has each outcome judged. */
import type { AttemptOptions, RunOptions } from '../../../src/api/pool-types.js';
import type { Pool } from '../../../src/pool/pool.js';
import { checkError, checkProgress, checkResult, checkYielded, noteSettled } from '../checks/outcomes.js';
import { buffersOf, isTransfer, makeValue, newSettings, type Parcel, spoil, type Value } from '../checks/payloads.js';
import { Call, type Job, record } from '../checks/record.js';
import { machine } from '../machine/machine.js';
import type { CallPlan, Cue } from '../scenario.js';
import { awaiting, isPending, later, sleep } from './waiting.js';

export const PLAIN_CALL: CallPlan = {
  ...{ do: 'call', method: 'run', count: 1, input: 'small', result: 'small', isAsync: false, ms: 0, mishaps: [] },
  ...{ isPoison: false, heartbeats: false, reports: 0, children: 0, abortAfterMs: undefined },
  ...{ host: undefined, reader: 'reads', options: {} as CallPlan['options'] },
};

export type React = (cue: Cue) => void;

export function retryOption(plan: Call['retryOnError'], react: React): AttemptOptions['retryOnError'] {
  if (typeof plan !== 'string') return plan;
  return () => {
    react('retryOnError');
    return plan === 'asks';
  };
}

/** Leaves out of a plan what its method does not take. */
function fitted(plan: CallPlan): CallPlan {
  const { method, options } = plan;
  const input = isTransfer(plan.input) && method !== 'run' && method !== 'chain' ? 'small' : plan.input;
  if (method === 'broadcast')
    return { ...plan, input, count: 1, abortAfterMs: undefined, options: {} as CallPlan['options'] };
  if (method === 'run' || method === 'chain') return plan;
  if (method === 'iterate')
    return { ...plan, input, mishaps: plan.mishaps.filter((mishap) => mishap !== 'unsendable') };
  const isFolded = method === 'range' || method === 'reduce';
  const placed = { ...options, affinity: undefined, delayMs: method === 'keyed' ? options.delayMs : undefined };
  return {
    ...plan,
    input,
    isAsync: plan.isAsync && !isFolded,
    result: isFolded ? 'number' : plan.result,
    options: placed,
  };
}

export class Caller {
  readonly call: Call;
  private readonly pool: Pool;
  private readonly react: React;
  private readonly controller = new AbortController();
  private readonly settings = newSettings();
  private readonly options: RunOptions;
  /** What an abort must have settled by the time that it returns. */
  private readonly promises: Promise<unknown>[] = [];

  constructor(pool: Pool, name: string, given: CallPlan, react: React) {
    const plan = fitted(given);
    const defaults = record.scenario.pool;
    const { maxAttempts, leaseMs, timeoutMs, retryOnError, deadlineMs, delayMs, affinity } = plan.options;
    this.pool = pool;
    this.react = react;
    this.call = Object.assign(new Call(name, plan), {
      maxAttempts: isTransfer(plan.input) ? 1 : (maxAttempts ?? defaults.maxAttempts ?? 3),
      leaseMs: leaseMs ?? defaults.leaseMs ?? Infinity,
      timeoutMs: timeoutMs ?? defaults.timeoutMs ?? Infinity,
      retryOnError: retryOnError ?? defaults.retryOnError,
      deadlineMs: deadlineMs ?? Infinity,
      delayMs: delayMs ?? 0,
      graceMs: plan.options.graceMs ?? defaults.graceMs,
      affinity,
    });
    const signal = plan.abortAfterMs === undefined ? undefined : this.controller.signal;
    const options = { ...plan.options, retryOnError: retryOption(retryOnError, react), signal };
    this.options = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
    record.calls.set(name, this.call);
  }

  start(): void {
    const { name, plan } = this.call;
    record.happen(`calls ${name}: ${plan.method} of ${plan.count}, from job ${record.jobs.length}`);
    if (plan.abortAfterMs === 'claim') this.call.onClaim = () => later(0, () => this.abort());
    else if (plan.abortAfterMs !== undefined) later(plan.abortAfterMs, () => this.abort());
    if (plan.input === 'shared' && record.closedAt === Infinity) this.pool.share(this.settings);
    if (plan.method === 'run') for (let index = 0; index < plan.count; index++) this.run();
    else if (plan.method === 'chain' || plan.method === 'keyed') this.runInTurn();
    else if (plan.method === 'broadcast') this.broadcast();
    else if (plan.method === 'iterate') this.iterate();
    else this.loop();
    if (plan.input === 'shared') this.stopSharing();
  }

  private inputOf({ id }: Job): Value {
    return makeValue(id, this.call.plan.input, this.settings);
  }

  /** Calls that have been made keep the value as it was. A loop or a chain goes on to use it, and so it stays the same. */
  private stopSharing(): void {
    const { pool, settings, call } = this;
    later(3, () => pool.unshare(settings));
    if (call.plan.method !== 'run' || record.closedAt < Infinity) return;
    settings.mark = 'changed';
    if (call.plan.count > 1) pool.share(settings);
  }

  canAbort(): boolean {
    return this.options.signal !== undefined && this.call.abortingAt === Infinity;
  }

  abort(): void {
    if (!this.canAbort()) return;
    const { call } = this;
    record.tell(`aborts ${call.name}`);
    call.abortingAt = machine.time;
    this.controller.abort();
    call.abortedAt = machine.time;
    record.onEvent();
    record.check(
      !this.promises.some(isPending),
      'as documented',
      `the abort of ${call.name} did not reject it at once`,
    );
  }

  /** How many listeners the pool has left on this call's signal. */
  listeners(): number {
    return (this.controller.signal as unknown as { listeners: Set<unknown> }).listeners.size;
  }

  /** Has the outcome of a job's promise judged. The result settles after that, and never rejects. */
  follow<Result>(
    job: Job,
    promise: Promise<Result>,
    judge = (result: Result) => checkResult(job, result),
  ): Promise<void> {
    const wasAccepted = isPending(promise);
    const settled = (how: string): void => {
      record.tell(`sees job ${job.id} ${how}`);
      noteSettled(job);
      this.react('settled');
    };
    job.isWaiting = wasAccepted;
    return awaiting(`job ${job.id}`, promise).then(
      (result) => {
        judge(result);
        settled('succeed');
      },
      (error) => {
        this.judgeError(job, error, wasAccepted);
        settled(`fail: ${error?.code ?? error}`);
      },
    );
  }

  private judgeError(job: Job, error: { index?: number }, wasAccepted: boolean): void {
    const { jobs, plan } = this.call;
    const thrower =
      plan.method === 'range' || plan.method === 'reduce'
        ? record.starts[(error as { serial: number })?.serial]?.job
        : undefined;
    checkError(thrower ?? jobs[error?.index ?? -1] ?? job, error, wasAccepted && plan.method !== 'broadcast');
  }

  run(): Promise<void> {
    const { name, plan } = this.call;
    const job = record.addJob(this.call);
    const input = this.inputOf(job);
    const options = { ...this.options };
    if (plan.method === 'keyed') options.key = 'key';
    if (isTransfer(plan.input)) options.transfer = buffersOf(input);
    if (plan.reports > 0 && plan.method === 'run') options.onProgress = (report) => this.hear(job, report);
    const sent =
      plan.input === 'small' && record.scenario.reactions.some(({ cue }) => cue === 'getter')
        ? this.withGetter(input as Parcel)
        : input;
    const promise = Object.keys(options).length > 0 ? this.pool.run(name, sent, options) : this.pool.run(name, sent);
    spoil(input);
    this.promises.push(promise);
    return this.follow(job, promise);
  }

  private withGetter(input: Parcel): Parcel {
    const { react } = this;
    return {
      id: input.id,
      get text() {
        react('getter');
        return input.text;
      },
    };
  }

  private hear(job: Job, report: [number, number]): void {
    checkProgress(job, report);
    this.react('progress');
  }

  /** A chain waits for each outcome before its next call, and the callers of a key come a moment apart. */
  private async runInTurn(): Promise<void> {
    const { count, method } = this.call.plan;
    for (let index = 0; index < count; index++) {
      const settled = this.run();
      await (method === 'chain' ? settled : sleep(1));
    }
  }

  private broadcast(): void {
    const job = record.addJob(this.call);
    const results = this.pool.broadcast(this.call.name, this.inputOf(job));
    this.follow(job, results, (values) => {
      for (const value of values) checkResult(job, value);
    });
  }

  /** The input is a number that grows, so that each thread's state says which broadcast it has had last. */
  broadcastSticky(): void {
    const job = record.addJob(this.call);
    const version = this.call.jobs.length;
    record.tell(`broadcasts version ${version}`);
    this.follow(job, this.pool.broadcast(this.call.name, version, { sticky: true }), () => {
      record.count('sticky broadcasts');
      if (version > record.sticky.version) record.sticky = { version, at: machine.time };
    });
  }

  private iterate(): void {
    const job = record.addJob(this.call);
    const values = this.pool.iterate(this.call.name, this.inputOf(job), this.options);
    this.readValues(job, values);
  }

  private async readValues(job: Job, values: AsyncIterator<unknown>): Promise<void> {
    const { call } = this;
    for (let index = 0, goesOn = true; goesOn; index++) {
      const next = values.next();
      if (call.plan.reader === 'leaves' && index === 1) {
        call.abortingAt = Math.min(call.abortingAt, machine.time);
        next.catch(() => {});
        await awaiting(`leaving job ${job.id}`, values.return?.() as Promise<unknown>);
        return;
      }
      try {
        const { done, value } = await awaiting(`job ${job.id}`, next);
        if (!done) checkYielded(job, value, index);
        else record.check(index === call.plan.count, 'never lost', `job ${job.id} ended after ${index} values`);
        goesOn = !done;
      } catch (error) {
        record.tell(`sees job ${job.id} fail: ${error}`);
        checkError(job, error, job.call.claims.length > 0);
        return;
      }
      if (call.plan.reader === 'dawdles') await sleep(3);
    }
  }

  private loop(): void {
    const { call, pool } = this;
    const { name, plan } = call;
    const jobs = Array.from({ length: plan.count }, () => record.addJob(call));
    const inputs = jobs.map((job) => this.inputOf(job));
    const options = this.options as Omit<RunOptions, 'key' | 'affinity' | 'transfer'>;
    const judge = (values: unknown[]): void => {
      record.check(values.length === jobs.length, 'acked once', `${name} gave ${values.length} results`);
      for (const [index, job] of jobs.entries()) checkResult(job, values[index]);
    };
    const join = (left: Value[], right: Value[]): Value[] => [...left, ...right];
    if (plan.method === 'map') this.follow(jobs[0], pool.map(name, inputs, options), judge);
    else if (plan.method === 'stream') this.follow(jobs[0], this.read(pool.stream(name, inputs, options)), judge);
    else if (plan.method === 'reduce') this.follow(jobs[0], pool.reduce(name, inputs, join, options), judge);
    else this.follow(jobs[0], pool.reduceRange(name, { start: 0, end: plan.count }, join, options), judge);
  }

  private async read(stream: AsyncIterable<unknown>): Promise<unknown[]> {
    const values: unknown[] = [];
    for await (const value of stream) values.push(value);
    return values;
  }
}

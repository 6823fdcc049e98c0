/** The readings and controls that need only a store, which `attach` and an app both have. */
import {
  boolean,
  type CheckTable,
  checkValue,
  invalidOption,
  oneOf,
  readOptions,
  whole,
} from '../../options/checks.js';
import type { Gateway } from '../engine/gateway.js';
import { KEY, NAME, PAGE_CHECKS } from '../options.js';
import { storeValue } from '../records.js';
import { scheduleStatuses } from '../schedules/definition.js';
import { runSchedule } from '../schedules/runs.js';
import { type Definition, isFinal, type Run, type Store, type Summary } from '../store/contract.js';
import type {
  Accepted,
  DurableDeadLetters,
  DurableOperator,
  DurableStats,
  HistoryEntry,
  ListFilter,
  ScheduleStatus,
  Status,
  Workflows,
} from '../types.js';
import { answerWait, readWaitLabel } from '../workflows/answers.js';
import { CANCEL, SIGNAL, signalRef } from '../workflows/log.js';
import { parkedInstances } from '../workflows/resuming.js';
import { retryInstance } from '../workflows/retry.js';
import { readInstanceState } from '../workflows/state.js';
import { bringUpToDate } from '../workflows/status.js';
import { createDeadLetters, freshAttempts } from './dead-letters.js';
import { readHistory, readHistoryBackwards } from './history.js';
import { backupPathOf } from './location.js';
import { statsOf } from './stats.js';
import { closedError, findRun, isPossibleId, resultOf, statusOf } from './status.js';

const POLL_MS = 100;
const LIST_CHECKS: CheckTable = {
  ...PAGE_CHECKS,
  kind: oneOf('job', 'workflow'),
  state: oneOf('pending', 'running', 'waiting', 'parked', 'completed', 'failed', 'cancelled'),
  name: NAME,
  key: KEY,
};
const HISTORY_CHECKS: CheckTable = {
  after: whole(0, Number.MAX_SAFE_INTEGER),
  limit: whole(1, Number.MAX_SAFE_INTEGER),
  order: PAGE_CHECKS.order,
};

/** No code mends a failed compensation, so that is given fresh attempts before the instance is woken. */
async function resumeInstance(gateway: Gateway, { id, attemptState }: Run): Promise<boolean> {
  const { deadLetterId } = readInstanceState(attemptState);
  const letter = deadLetterId === undefined ? undefined : await gateway.get(deadLetterId);
  const attempts = letter?.dead && (await freshAttempts(gateway, letter));
  const revived = attempts && (await gateway.call((store) => store.revive(letter.id, attempts)));
  // A quick compensation may have finished the instance already.
  return (await gateway.call((store) => store.post(id, []))) || revived === true;
}

export class Operator implements DurableOperator {
  readonly deadLetters: DurableDeadLetters;
  protected closing: Promise<void> | undefined;
  readonly #gateway: Gateway;

  constructor(gateway: Gateway, replayWaits: boolean) {
    this.#gateway = gateway;
    this.deadLetters = createDeadLetters({
      gateway: () => this.gateway,
      resultOf: (run) => this.awaitResult(run),
      waitsByDefault: replayWaits,
    });
  }

  async stats(): Promise<DurableStats> {
    const [summary, definitions] = await this.#overview();
    const { staleAcks, ...known } = this.ownFigures();
    return statsOf(summary, scheduleStatuses(definitions, summary), known, staleAcks);
  }

  async schedules(): Promise<ScheduleStatus[]> {
    const [summary, definitions] = await this.#overview();
    return scheduleStatuses(definitions, summary);
  }

  async runSchedule(name: string): Promise<Accepted> {
    return runSchedule(this.gateway, name);
  }

  async list(filter?: ListFilter): Promise<Status[]> {
    const { kind, order = 'oldest', limit = 100, ...rest } = readOptions('list', filter, LIST_CHECKS);
    const runs = await this.gateway.call((store) =>
      store.list({ ...rest, kinds: kind ? [kind] : ['job', 'workflow'], order, limit }),
    );
    return runs.map(statusOf);
  }

  async find(key: string, filter?: Pick<ListFilter, 'kind' | 'name'>): Promise<Status | undefined> {
    checkValue('A key', key, KEY);
    const { kind, name } = readOptions('find', filter, { kind: LIST_CHECKS.kind, name: NAME });
    const [newest] = await this.list({ key, kind, name, order: 'newest', limit: 1 });
    return newest && this.status(newest.id);
  }

  async status(id: string, options?: { input?: boolean }): Promise<Status> {
    const { input } = readOptions('status', options, { input: boolean });
    const { gateway } = this;
    const run = await findRun(gateway, id, input);
    const status = statusOf(run);
    if (run.kind === 'workflow') await bringUpToDate(gateway, status, run);
    return status;
  }

  async history(id: string, page?: Parameters<DurableOperator['history']>[1]): Promise<HistoryEntry[]> {
    const { after, order, limit = Number.POSITIVE_INFINITY } = readOptions('history', page, HISTORY_CHECKS);
    const { gateway } = this;
    const run = await findRun(gateway, id);
    if (order === 'newest') return readHistoryBackwards(gateway, run, after ?? Number.POSITIVE_INFINITY, limit);
    return readHistory(gateway, run, after ?? 0, limit);
  }

  async signal(id: string, name: string, value?: unknown, options?: { wait?: string }): Promise<boolean> {
    checkValue("A signal's name", name, NAME);
    const { wait } = readOptions('signal', options, { wait: KEY });
    const address = wait === undefined ? undefined : readWaitLabel(name, wait);
    const event = { type: SIGNAL, ref: signalRef(name), data: storeValue("The signal's value", value) };
    const { gateway } = this;
    if (!address && isPossibleId(id) && (await gateway.call((store) => store.post(id, [event])))) return true;
    const run = await findRun(gateway, id);
    if (run.kind !== 'workflow')
      throw invalidOption(`${id} is a ${run.kind}, and only a workflow's instance takes signals.`);
    return address !== undefined && answerWait(gateway, run, name, address, event.data);
  }

  async cancel(id: string): Promise<boolean> {
    const { gateway } = this;
    const cancel = async (store: Store) => (await store.cancel(id)) || store.post(id, [{ type: CANCEL, ref: '' }]);
    if (isPossibleId(id) && (await gateway.call(cancel))) return true;
    await findRun(gateway, id);
    return false;
  }

  async resume(id: string): Promise<boolean> {
    const { gateway } = this;
    const run = await findRun(gateway, id);
    return run.state === 'parked' && resumeInstance(gateway, run);
  }

  async resumeAll(filter?: { name?: string }): Promise<number> {
    const { name } = readOptions('resumeAll', filter, { name: NAME });
    const { gateway } = this;
    let count = 0;
    for await (const page of parkedInstances(gateway, name)) {
      count += (await Promise.all(page.map((run) => resumeInstance(gateway, run)))).filter(Boolean).length;
    }
    return count;
  }

  async retry(id: string): Promise<boolean> {
    const { gateway } = this;
    const run = await findRun(gateway, id);
    if (run.state !== 'failed') return false;
    if (run.kind === 'workflow') return retryInstance(gateway, run);
    const attemptState = await freshAttempts(gateway, run);
    return gateway.call((store) =>
      run.kind === 'job' ? store.retry([{ id, attemptState }]) : store.revive(id, attemptState),
    );
  }

  async pauseTask(name: string): Promise<boolean> {
    checkValue("A task's name", name, NAME);
    return this.gateway.call((store) => store.pause(name, true));
  }

  async resumeTask(name: string): Promise<boolean> {
    checkValue("A task's name", name, NAME);
    return this.gateway.call((store) => store.pause(name, false));
  }

  async backup(path: string | URL): Promise<void> {
    const file = backupPathOf(path);
    await this.gateway.call((store) => store.backup(file));
  }

  close(): Promise<void> {
    this.closing ??= this.#gateway.close();
    return this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected assertOpen(): void {
    if (this.closing) throw closedError();
  }

  /** Throws once `close` has been called. */
  protected get gateway(): Gateway {
    this.assertOpen();
    return this.#gateway;
  }

  /** What `stats` shows that the store does not know. */
  protected ownFigures(): {
    tasks: Iterable<string>;
    workflows: ReadonlyMap<string, Workflows[string]>;
    staleAcks: number;
  } {
    return { tasks: [], workflows: new Map(), staleAcks: 0 };
  }

  /** Polls, because no change is reported about a step. A step that has gone has succeeded. */
  protected async awaitResult({ id }: Run): Promise<unknown> {
    for (;;) {
      const run = await this.gateway.get(id);
      if (!run || isFinal(run.state)) return run && resultOf(run);
      await this.#gateway.pause(POLL_MS);
    }
  }

  #overview(): Promise<[Summary, Definition[]]> {
    return this.gateway.call((store) => Promise.all([store.summary(), store.definitions()]));
  }
}

/** The object that `openDurable` gives: it checks what callers ask for, and passes it on. */

import { type CheckTable, callable, checkValue, orInfinity, readOptions } from '../../options/checks.js';
import { clearTimeout, setTimeout } from '../../platform/clock.js';
import { redefine } from '../engine/definitions.js';
import type { Engine } from '../engine/engine.js';
import { startReconciler } from '../engine/reconciler.js';
import { eventPrefix, setSubscription, subscribersOf } from '../engine/subscriptions.js';
import { readTarget, type StoredTarget, TARGET_CHECKS } from '../engine/target.js';
import { DURABLE_EXTENSION, type DurableExtension } from '../extension.js';
import { MAX_DURATION_MS, MAX_TIMER_MS } from '../limits.js';
import { DURATION, KEY, NAME, PERIOD, RUN_CHECKS, TIME } from '../options.js';
import { newRun, type Settings, storeValue } from '../records.js';
import { prepareSchedule } from '../schedules/declaration.js';
import { SCHEDULE_PREFIX } from '../schedules/definition.js';
import type { NewRun, Run } from '../store/contract.js';
import type {
  Accepted,
  DurableApp,
  DurableEvents,
  ReconcileOptions,
  ScheduleOptions,
  SubmitOptions,
  Target,
} from '../types.js';
import type { BackgroundWork } from './background.js';
import { Operator } from './operator.js';
import { Results } from './results.js';
import { isPossibleId, notFound } from './status.js';

const DEFAULT_DRAIN_MS = 30_000;
const WINDOW = orInfinity(DURATION);
const SUBMIT_CHECKS: CheckTable = { key: KEY, dedupWindowMs: WINDOW, delayMs: DURATION, runAt: TIME, ...RUN_CHECKS };
const RECONCILE_CHECKS: CheckTable = { everyMs: PERIOD, find: callable, dedupWindowMs: WINDOW, ...TARGET_CHECKS };

type Listener<Event extends keyof DurableEvents> = (...args: DurableEvents[Event]) => void;

export interface AppParts {
  engine: Engine;
  dedupWindowMs: number;
  /** Left out for an app that only submits and reads. */
  working?: { pool: object; taskNames: readonly string[]; background: BackgroundWork };
}

export class App extends Operator implements DurableApp {
  readonly [DURABLE_EXTENSION]: DurableExtension;
  readonly #engine: Engine;
  readonly #parts: AppParts;
  readonly #results: Results;
  readonly #reconcilers = new Map<string, { stop(): void }>();
  /** Changes to schedules and subscriptions take effect in the order of their calls, and before a later `publish`. */
  #defined: Promise<unknown> = Promise.resolve();
  readonly #publishing = new Set<Promise<unknown>>();

  constructor(parts: AppParts) {
    const { engine, working } = parts;
    super(engine.gateway, true);
    this.#engine = engine;
    this.#parts = parts;
    const { store } = engine.gateway;
    store.keepAlive(working !== undefined);
    this.#results = new Results(engine.gateway, (empty) => working || store.keepAlive(!empty));
    this[DURABLE_EXTENSION] = {
      pool: working?.pool,
      observe(observer) {
        engine.observers.add(observer);
        return () => void engine.observers.delete(observer);
      },
    };
  }

  enqueue(task: string, input?: unknown, options?: SubmitOptions): Promise<Accepted> {
    return this.#submit('job', task, input, options);
  }

  start(workflow: string, input?: unknown, options?: SubmitOptions): Promise<Accepted> {
    return this.#submit('workflow', workflow, input, options);
  }

  async result<Result>(id: string): Promise<Result> {
    this.assertOpen();
    if (!isPossibleId(id)) throw notFound(id);
    return this.#results.wait(id) as Promise<Result>;
  }

  async schedule(name: string, options: ScheduleOptions): Promise<void> {
    await this.#define(prepareSchedule(this.#engine, name, options));
  }

  async unschedule(name: string): Promise<boolean> {
    checkValue("A schedule's name", name, NAME);
    return this.#define(() => redefine(this.#engine.gateway, SCHEDULE_PREFIX + name, () => undefined));
  }

  async subscribe(event: string, options: Target): Promise<void> {
    checkValue("An event's name", event, NAME);
    const target = readTarget('subscribe', readOptions('subscribe', options, TARGET_CHECKS), this.#engine.catalogue);
    await this.#define(() => setSubscription(this.#engine.gateway, event, target, true));
  }

  async unsubscribe(event: string, options: Target): Promise<boolean> {
    checkValue("An event's name", event, NAME);
    const target = readTarget('unsubscribe', readOptions('unsubscribe', options, TARGET_CHECKS));
    return this.#define(() => setSubscription(this.#engine.gateway, event, target, false));
  }

  async publish(event: string, payload?: unknown, options?: { key?: string }): Promise<Accepted[]> {
    checkValue("An event's name", event, NAME);
    const { key } = readOptions('publish', options, { key: KEY });
    const { gateway } = this;
    const input = storeValue('The payload', payload);
    const observed = this.#observed({});
    const publishing = this.#defined.then(async () => {
      const runs = (await subscribersOf(gateway, event)).map((target) =>
        this.#runOf(
          { ...target, settings: { ...target.settings, ...observed } },
          input,
          key && eventPrefix(event) + key,
        ),
      );
      return runs.length > 0 ? this.#accept(runs) : [];
    });
    this.#publishing.add(publishing);
    return publishing.finally(() => this.#publishing.delete(publishing));
  }

  async reconcile(name: string, options: ReconcileOptions): Promise<{ stop(): void }> {
    this.assertOpen();
    checkValue("A reconciler's name", name, NAME);
    const { everyMs, find, dedupWindowMs, ...rest } = readOptions('reconcile', options, RECONCILE_CHECKS);
    checkValue('The option "everyMs" of reconcile', everyMs, PERIOD);
    checkValue('The option "find" of reconcile', find, callable);
    const target = readTarget('reconcile', rest, this.#engine.catalogue);
    const reconciler = startReconciler(this.#engine, {
      name,
      everyMs,
      find: () => find.call(options),
      submit: ({ key, input }) =>
        this.#accept([this.#runOf(target, storeValue('The input', input), key, dedupWindowMs)]),
    });
    this.#reconcilers.get(name)?.stop();
    this.#reconcilers.set(name, reconciler);
    return reconciler;
  }

  on<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this {
    this.#engine.events.on(event, listener as (...args: unknown[]) => void);
    return this;
  }

  once<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this {
    this.#engine.events.once(event, listener as (...args: unknown[]) => void);
    return this;
  }

  off<Event extends keyof DurableEvents>(event: Event, listener: Listener<Event>): this {
    this.#engine.events.off(event, listener as (...args: unknown[]) => void);
    return this;
  }

  override async close(options?: { timeoutMs?: number }): Promise<void> {
    const { timeoutMs = DEFAULT_DRAIN_MS } = readOptions('close', options, { timeoutMs: WINDOW });
    this.closing ??= this.#shutDown(timeoutMs);
    return this.closing;
  }

  protected override ownFigures(): ReturnType<Operator['ownFigures']> {
    const { catalogue, staleAcks } = this.#engine;
    return { tasks: this.#parts.working?.taskNames ?? [], workflows: catalogue.workflows, staleAcks };
  }

  protected override awaitResult(run: Run): Promise<unknown> {
    return run.kind === 'job' ? this.result(run.id) : super.awaitResult(run);
  }

  async #submit(
    kind: 'job' | 'workflow',
    name: string,
    input: unknown,
    options: SubmitOptions | undefined,
  ): Promise<Accepted> {
    this.assertOpen();
    const { key, dedupWindowMs, runAt, ...rest } = readOptions(
      kind === 'job' ? 'enqueue' : 'start',
      options,
      SUBMIT_CHECKS,
    );
    this.#engine.catalogue.check(kind, name, rest.group);
    const settings = this.#observed(runAt === undefined ? rest : { ...rest, runAt: Number(runAt) });
    const [accepted] = await this.#accept([
      this.#runOf({ kind, name, settings }, storeValue('The input', input), key, dedupWindowMs),
    ]);
    return accepted;
  }

  #observed(settings: Settings): Settings {
    for (const observer of this.#engine.observers) {
      const carrier = observer.submitted?.();
      if (carrier) settings.carrier = { ...settings.carrier, ...carrier };
    }
    return settings;
  }

  #runOf(
    { kind, name, settings }: StoredTarget,
    input: Uint8Array,
    key?: string,
    windowMs = this.#parts.dedupWindowMs,
  ): NewRun {
    const run = newRun(this.#engine.gateway.store.newId(), kind, name, input, settings);
    return key === undefined ? run : { ...run, key, keepKeyMs: Math.ceil(Math.min(windowMs, MAX_DURATION_MS)) };
  }

  async #accept(runs: NewRun[]): Promise<Accepted[]> {
    const ids = await this.#engine.gateway.add(runs);
    return ids.map((id, index) => ({ id, duplicate: id !== runs[index].id }));
  }

  #define<Value>(change: () => Promise<Value>): Promise<Value> {
    this.assertOpen();
    const changed = this.#defined.then(change);
    this.#defined = changed.catch(() => {});
    return changed;
  }

  async #shutDown(timeoutMs: number): Promise<void> {
    this.#engine.closing = true;
    const { gateway } = this.#engine;
    const background = this.#parts.working?.background;
    for (const reconciler of this.#reconcilers.values()) reconciler.stop();
    const drained = Promise.allSettled([background?.drain(), this.#defined, ...this.#publishing, gateway.settle()]);
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, Math.min(timeoutMs, MAX_TIMER_MS));
      void drained.then(() => resolve(clearTimeout(timer)));
    });
    gateway.giveUp();
    await background?.interrupt();
    await this.#results.close();
    await gateway.close();
  }
}

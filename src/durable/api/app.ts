/** The object that `openDurable` gives: it checks what callers ask for, and passes it on. */

import { type CheckTable, callable, checkValue, readOptions } from '../../options/checks.js';
import { clearTimeout, setTimeout } from '../../platform/clock.js';
import { redefine } from '../engine/definitions.js';
import type { Engine } from '../engine/engine.js';
import { startReconciler } from '../engine/reconciler.js';
import { setSubscription } from '../engine/subscriptions.js';
import { readTarget, TARGET_CHECKS } from '../engine/target.js';
import { DURABLE_EXTENSION, type DurableExtension } from '../extension.js';
import { MAX_TIMER_MS } from '../limits.js';
import { NAME, PERIOD, WINDOW } from '../options.js';
import { prepareSchedule } from '../schedules/declaration.js';
import { SCHEDULE_PREFIX } from '../schedules/definition.js';
import type { DurableApp, DurableEvents, ReconcileOptions, ScheduleOptions, Target } from '../types.js';
import type { BackgroundWork } from './background.js';
import { Client } from './client.js';
import type { Submitter } from './submitter.js';

const DEFAULT_DRAIN_MS = 30_000;
const RECONCILE_CHECKS: CheckTable = { everyMs: PERIOD, find: callable, dedupWindowMs: WINDOW, ...TARGET_CHECKS };

type Listener<Event extends keyof DurableEvents> = (...args: DurableEvents[Event]) => void;

export interface AppParts {
  engine: Engine;
  submitter: Submitter;
  /** Left out for an app that only submits and reads. */
  working?: { pool: object; taskNames: readonly string[]; background: BackgroundWork };
}

export class App extends Client implements DurableApp {
  readonly [DURABLE_EXTENSION]: DurableExtension;
  readonly #engine: Engine;
  readonly #parts: AppParts;
  readonly #reconcilers = new Map<string, { stop(): void }>();

  constructor(parts: AppParts) {
    const { engine, submitter, working } = parts;
    super({ engine, submitter, replayWaits: true, staysAlive: working !== undefined });
    this.#engine = engine;
    this.#parts = parts;
    this[DURABLE_EXTENSION] = {
      pool: working?.pool,
      observe(observer) {
        engine.observers.add(observer);
        return () => void engine.observers.delete(observer);
      },
    };
  }

  override async pauseTask(name: string): Promise<boolean> {
    this.#engine.catalogue.check('job', name, undefined);
    const changed = await super.pauseTask(name);
    // Other processes hear of it from the store, but this one's caller may count on it at once.
    this.#parts.working?.background.holdBack(name);
    return changed;
  }

  async schedule(name: string, options: ScheduleOptions): Promise<void> {
    await this.define(prepareSchedule(this.#engine, name, options));
  }

  async unschedule(name: string): Promise<boolean> {
    checkValue("A schedule's name", name, NAME);
    return this.define(() => redefine(this.#engine.gateway, SCHEDULE_PREFIX + name, () => undefined));
  }

  async subscribe(event: string, options: Target): Promise<void> {
    checkValue("An event's name", event, NAME);
    const target = readTarget('subscribe', readOptions('subscribe', options, TARGET_CHECKS), this.#engine.catalogue);
    await this.define(() => setSubscription(this.#engine.gateway, event, target, true));
  }

  async unsubscribe(event: string, options: Target): Promise<boolean> {
    checkValue("An event's name", event, NAME);
    const target = readTarget('unsubscribe', readOptions('unsubscribe', options, TARGET_CHECKS));
    return this.define(() => setSubscription(this.#engine.gateway, event, target, false));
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
      submit: ({ key, input }) => this.#parts.submitter.submitRepair(target, input, key, dedupWindowMs),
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

  protected override ownFigures(): ReturnType<Client['ownFigures']> {
    const { catalogue, staleAcks } = this.#engine;
    return { tasks: this.#parts.working?.taskNames ?? [], workflows: catalogue.workflows, staleAcks };
  }

  async #shutDown(timeoutMs: number): Promise<void> {
    this.#engine.closing = true;
    const { gateway } = this.#engine;
    const background = this.#parts.working?.background;
    for (const reconciler of this.#reconcilers.values()) reconciler.stop();
    const drained = Promise.allSettled([background?.drain(), this.writesUnderWay(), gateway.settle()]);
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, Math.min(timeoutMs, MAX_TIMER_MS));
      void drained.then(() => resolve(clearTimeout(timer)));
    });
    gateway.giveUp();
    await background?.interrupt();
    await this.closeStore();
  }
}

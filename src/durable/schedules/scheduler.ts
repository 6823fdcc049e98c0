/** Starts the runs of a store's schedules as their times come. */
import { serialize } from '../../codec/index.js';
import { BackgroundLoop } from '../engine/background-loop.js';
import { type Engine, RETRY_PAUSE_MS } from '../engine/engine.js';
import type { Definition } from '../store/contract.js';
import { parseCron } from './cron.js';
import { isSchedule, readSchedule, type Schedule } from './definition.js';
import { decideFiring, followClock } from './firing.js';
import { isLastRunUnfinished, runOf } from './runs.js';
import type { NextTime } from './skipped-times.js';

/** A process that joins others just as a time comes must not take that time for missed. */
const JOINING_GRACE_MS = 2000;

/** A run and the move to the next time are one write, which one process wins. */
export class Scheduler {
  readonly #engine: Engine;
  #openedAt: number;
  readonly #loop: BackgroundLoop;
  readonly #unwatch: () => void;
  readonly #parsed = new Map<string, { source: string; next: NextTime }>();
  /** Runs that a schedule waits for. */
  readonly #awaited = new Set<string>();

  constructor(engine: Engine) {
    const { store } = engine.gateway;
    this.#engine = engine;
    this.#openedAt = engine.now() - (store.shared ? JOINING_GRACE_MS : 0);
    this.#loop = new BackgroundLoop(engine, () => this.#pass());
    this.#unwatch = store.watch((change) => {
      const awaited = change.type === 'finished' && (change.ids?.some((id) => this.#awaited.has(id)) ?? true);
      if (awaited || change.type === 'definitions') this.#loop.wake();
    });
  }

  drain(): Promise<void> {
    this.#unwatch();
    return this.#loop.stop();
  }

  async #pass(): Promise<number | undefined> {
    const engine = this.#engine;
    const [definitions, now] = await engine.gateway.call((store) => Promise.all([store.definitions(), store.now()]));
    this.#awaited.clear();
    // The clock may have been ahead when the app opened.
    this.#openedAt = Math.min(this.#openedAt, now);
    const schedules = definitions.filter(isSchedule);
    if (this.#parsed.size > schedules.length) this.#parsed.clear();
    const waits = await Promise.all(
      schedules.map((definition) =>
        this.#attend(definition, now).catch((error) => {
          engine.report(error);
          return RETRY_PAUSE_MS;
        }),
      ),
    );
    const waitMs = waits.reduce((least, wait) => Math.min(least, wait), Number.POSITIVE_INFINITY);
    return Number.isFinite(waitMs) ? waitMs : undefined;
  }

  /** Gives the wait until the schedule next needs attention. */
  async #attend({ name, version, value }: Definition, now: number): Promise<number> {
    const { gateway } = this.#engine;
    const schedule = readSchedule(value);
    const next = this.#timesOf(schedule);
    const followed = followClock(schedule, next, now);
    if (followed) {
      await gateway.call((store) => store.define({ name, version, value: serialize({ ...schedule, ...followed }) }));
      return 0;
    }
    const { nextRunAt: due = Number.POSITIVE_INFINITY, lastRunId, overlap } = schedule;
    if (due > now) return due - now;
    if (lastRunId !== undefined && overlap !== 'allow') this.#awaited.add(lastRunId);
    const busy = overlap !== 'allow' && (await isLastRunUnfinished(gateway, schedule, now));
    const firing = decideFiring(schedule, due, next, { now, openedAt: this.#openedAt, busy });
    if (!firing) return Number.POSITIVE_INFINITY;
    const { fire, ...moved } = firing;
    const runs = fire === undefined ? [] : [runOf(schedule, gateway.store.newId(), fire)];
    const changed = { ...schedule, ...moved, movedAt: now, ...(runs[0] && { lastRunAt: fire, lastRunId: runs[0].id }) };
    await gateway.call((store) => store.define({ name, version, value: serialize(changed), runs }));
    return 0;
  }

  #timesOf({ name, cron, timezone }: Schedule): NextTime {
    const source = `${timezone} ${cron}`;
    const known = this.#parsed.get(name);
    const next = known?.source === source ? known.next : parseCron(cron, timezone);
    this.#parsed.set(name, { source, next });
    return next;
  }
}

import { serialize } from '../../codec/index.js';
import { anything, type CheckTable, checkValue, oneOf, readOptions, string } from '../../options/checks.js';
import { BackgroundLoop } from '../engine/background-loop.js';
import { redefine } from '../engine/definitions.js';
import { type Engine, RETRY_PAUSE_MS } from '../engine/engine.js';
import { readTarget, TARGET_CHECKS } from '../engine/target.js';
import { NAME, PERIOD } from '../options.js';
import { newRun, storeValue } from '../records.js';
import { type Definition, isFinal, type NewRun } from '../store/contract.js';
import type { ScheduleOptions } from '../types.js';
import { type NextTime, parseCron, TIME_ZONE } from './cron.js';
import { isSchedule, readSchedule, SCHEDULE_PREFIX, type Schedule } from './definition.js';
import { decideFiring } from './firing.js';

/** A process that joins others just as a time comes must not take that time for missed. */
const JOINING_GRACE_MS = 2000;
const SCHEDULE_CHECKS: CheckTable = {
  cron: string,
  timezone: TIME_ZONE,
  input: anything,
  missed: oneOf('once', 'all', 'skip'),
  overlap: oneOf('skip', 'queue', 'allow'),
  staleAfterMs: PERIOD,
  ...TARGET_CHECKS,
};

/** Checks a schedule and captures its input now, and gives the function that stores it. */
export function prepareSchedule(engine: Engine, name: string, options: ScheduleOptions): () => Promise<unknown> {
  checkValue("A schedule's name", name, NAME);
  const read = readOptions('schedule', options, SCHEDULE_CHECKS);
  const { cron, timezone = 'UTC', missed = 'once', overlap = 'skip', staleAfterMs, input: value, ...rest } = read;
  checkValue('The option "cron" of schedule', cron, string);
  const next = parseCron(cron, timezone);
  const target = readTarget('schedule', rest, engine.catalogue);
  const input = storeValue('The input', value);
  return async () => {
    const now = await engine.gateway.call((store) => store.now());
    return redefine(engine.gateway, SCHEDULE_PREFIX + name, (stored) => {
      const old = stored && readSchedule(stored);
      // A program declares its schedules at every start, which must not hide the times that it missed.
      const sameTimes = old?.cron === cron && old.timezone === timezone;
      return serialize({
        ...{ name, cron, timezone, missed, overlap, staleAfterMs, target, input },
        createdAt: old?.createdAt ?? now,
        nextRunAt: sameTimes ? old.nextRunAt : next(now),
        lastRunAt: old?.lastRunAt,
        lastRunId: old?.lastRunId,
        lateRuns: sameTimes ? old.lateRuns : 0,
      } satisfies Schedule);
    });
  };
}

/** Fires the store's schedules. A run and the move to the next time are one write, which one process wins. */
export class Scheduler {
  readonly #engine: Engine;
  readonly #openedAt: number;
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
    const { nextRunAt: due = Number.POSITIVE_INFINITY, lastRunId, overlap } = schedule;
    if (due > now) return due - now;
    let busy = false;
    if (lastRunId !== undefined && overlap !== 'allow') {
      this.#awaited.add(lastRunId);
      busy = !isFinal((await gateway.get(lastRunId))?.state ?? 'completed');
    }
    const firing = decideFiring(schedule, due, this.#timesOf(schedule), { now, openedAt: this.#openedAt, busy });
    if (!firing) return Number.POSITIVE_INFINITY;
    const { fire, ...moved } = firing;
    const runs = fire === undefined ? [] : [this.#runFor(schedule, fire)];
    const changed = { ...schedule, ...moved, ...(runs[0] && { lastRunAt: fire, lastRunId: runs[0].id }) };
    await gateway.call((store) => store.define({ name, version, value: serialize(changed), runs }));
    return 0;
  }

  #runFor({ name, target, input }: Schedule, at: number): NewRun {
    const run = newRun(this.#engine.gateway.store.newId(), target.kind, target.name, input, {
      ...target.settings,
      schedule: name,
    });
    return { ...run, key: `${name}@${new Date(at).toISOString()}`, keepKeyMs: 0 };
  }

  #timesOf({ name, cron, timezone }: Schedule): NextTime {
    const source = `${timezone} ${cron}`;
    const known = this.#parsed.get(name);
    const next = known?.source === source ? known.next : parseCron(cron, timezone);
    this.#parsed.set(name, { source, next });
    return next;
  }
}

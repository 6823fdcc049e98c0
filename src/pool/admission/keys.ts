import type { RunOptions } from '../../api/pool-types.js';
import { now } from '../../platform/clock.js';
import type { Timer } from '../../platform/timers.js';
import type { Coordinator } from '../coordinator.js';
import type { Item, Settle } from '../items/item.js';
import { boundProgress, type OnProgress } from '../items/progress.js';
import type { TaskRecord } from '../items/task-table.js';
import type { Terms } from './admission.js';
import { canCancel, endWatch, startWatch, type Watch } from './cancellation.js';

/** Expired keys are swept in batches, this long after the oldest has expired. */
const SWEEP_DELAY_MS = 50;

interface Caller {
  resolve: Settle;
  reject: Settle;
  onProgress: OnProgress | undefined;
  watch: Watch | undefined;
  detached: boolean;
}

const NOBODY: Caller[] = [];

/** One idempotency key: first its item and the callers that wait for it, then its result. */
export class KeyEntry {
  readonly task: TaskRecord;
  readonly key: string;
  item: Item | undefined = undefined;
  /** `undefined` once the item has succeeded. */
  callers: Caller[] | undefined = NOBODY;
  attached = 0;
  result: unknown = undefined;
  expiresAt = 0;
  /** The key that succeeded next. */
  next: KeyEntry | undefined = undefined;

  constructor(task: TaskRecord, key: string) {
    this.task = task;
    this.key = key;
  }
}

/** Joins calls that have the same key, and remembers successes for a while. */
export class Keys {
  private readonly coordinator: Coordinator;
  private oldest: KeyEntry | undefined;
  private newest: KeyEntry | undefined;
  private remembered = 0;
  private sweep: Timer | undefined;

  constructor(coordinator: Coordinator) {
    this.coordinator = coordinator;
  }

  submit(
    task: TaskRecord,
    key: string,
    input: unknown,
    options: RunOptions,
    terms: Terms | undefined,
    resolve: Settle,
    reject: Settle,
  ): void {
    let entry = task.keys.get(key);
    if (entry !== undefined && entry.callers === undefined && entry.expiresAt <= now()) {
      this.forgetExpired();
      entry = undefined;
    }
    entry ??= this.open(task, key, input, options, terms);
    if (entry.callers === undefined) resolve(entry.result);
    else this.attach(entry, entry.callers, options, resolve, reject);
  }

  clear(): void {
    while (this.oldest !== undefined) this.forgetOldest();
  }

  private open(task: TaskRecord, key: string, input: unknown, options: RunOptions, terms: Terms | undefined): KeyEntry {
    const entry = new KeyEntry(task, key);
    const watched = canCancel(options);
    entry.item = this.coordinator.intake.submit(
      task,
      input,
      options,
      terms === undefined ? { key, watched, joinable: true } : { ...terms, key, watched, joinable: true },
      (result) => this.succeed(entry, result),
      (error) => this.fail(entry, error),
    );
    task.keys.set(key, entry);
    return entry;
  }

  private attach(entry: KeyEntry, callers: Caller[], options: RunOptions, resolve: Settle, reject: Settle): void {
    const onProgress = options.onProgress && boundProgress(options.onProgress);
    const caller: Caller = { resolve, reject, onProgress, watch: undefined, detached: false };
    // An array that grows from empty takes room for 17, and most keys have one caller.
    if (callers === NOBODY) entry.callers = [caller];
    else if (callers.length <= 2 * entry.attached) callers.push(caller);
    else entry.callers = [...callers.filter((other) => !other.detached), caller];
    entry.attached++;
    if (onProgress !== undefined) this.relayProgress(entry);
    if (canCancel(options)) this.watch(entry, caller, options);
  }

  private relayProgress(entry: KeyEntry): void {
    this.coordinator.progress.listen(entry.item as Item, (value) => {
      for (const caller of entry.callers ?? NOBODY) if (!caller.detached) caller.onProgress?.(value);
    });
  }

  private watch(entry: KeyEntry, caller: Caller, options: RunOptions): void {
    const { timers } = this.coordinator;
    caller.watch = startWatch(timers, entry.task.name, options, (error, reason) => {
      caller.detached = true;
      endWatch(timers, caller.watch);
      caller.reject(error);
      if (--entry.attached === 0) this.coordinator.cancel(entry.item as Item, error, reason);
    });
  }

  private tell(entry: KeyEntry, how: 'resolve' | 'reject', outcome: unknown): void {
    const callers = entry.callers ?? NOBODY;
    entry.callers = undefined;
    entry.item = undefined;
    for (const caller of callers) {
      endWatch(this.coordinator.timers, caller.watch);
      if (!caller.detached) (how === 'resolve' ? caller.resolve : caller.reject)(outcome);
    }
  }

  private fail(entry: KeyEntry, error: unknown): void {
    entry.task.keys.delete(entry.key);
    this.tell(entry, 'reject', error);
  }

  private succeed(entry: KeyEntry, result: unknown): void {
    const { dedupWindowMs, maxKeys } = this.coordinator.settings;
    entry.result = result;
    entry.expiresAt = now() + dedupWindowMs;
    if (this.newest === undefined) this.oldest = entry;
    else this.newest.next = entry;
    this.newest = entry;
    if (++this.remembered > maxKeys) this.forgetOldest();
    if (this.sweep === undefined) this.planSweep();
    this.tell(entry, 'resolve', result);
  }

  private planSweep(): void {
    this.sweep = this.coordinator.timers.after((this.oldest?.expiresAt ?? Infinity) - now() + SWEEP_DELAY_MS, () => {
      this.forgetExpired();
      this.planSweep();
    });
  }

  private forgetExpired(): void {
    const time = now();
    while (this.oldest !== undefined && this.oldest.expiresAt <= time) this.forgetOldest();
  }

  private forgetOldest(): void {
    const entry = this.oldest as KeyEntry;
    entry.task.keys.delete(entry.key);
    this.remembered--;
    this.oldest = entry.next;
    if (this.oldest === undefined) this.newest = undefined;
    entry.next = undefined;
  }
}

/** Joins the calls that have the same idempotency key, and remembers their successes for a while. */
import type { RunOptions } from '../../api/pool-types.js';
import { now } from '../../platform/clock.js';
import type { Timer, Timers } from '../../platform/timers.js';
import type { Item, Reject, Resolve } from '../items/item.js';
import { boundProgress, type OnProgress, type Progress } from '../items/progress.js';
import type { TaskRecord } from '../items/task-table.js';
import type { Admission, Terms } from './admission.js';
import { canCancel, Watch } from './cancellation.js';

/** Expired keys are swept in batches, this long after the oldest has expired. */
const SWEEP_DELAY_MS = 50;

interface Caller {
  resolve: Resolve;
  reject: Reject;
  onProgress: OnProgress | undefined;
  watch: Watch | undefined;
  detached: boolean;
}

const NOBODY: Caller[] = [];

/** One idempotency key: first its item and the callers that wait for it, then its result. */
class KeyEntry {
  /** The entries of the same task. */
  readonly siblings: Map<string, KeyEntry>;
  readonly key: string;
  item: Item | undefined = undefined;
  /** `undefined` once the item has succeeded. */
  callers: Caller[] | undefined = NOBODY;
  attached = 0;
  result: unknown = undefined;
  expiresAt = 0;
  /** The key that succeeded next. */
  next: KeyEntry | undefined = undefined;

  constructor(siblings: Map<string, KeyEntry>, key: string) {
    this.siblings = siblings;
    this.key = key;
  }
}

interface Parts {
  limits: { dedupWindowMs: number; maxKeys: number };
  admission: Admission;
  progress: Progress;
  timers: Timers;
}

export class Keys {
  private readonly parts: Parts;
  private readonly byTask = new Map<TaskRecord, Map<string, KeyEntry>>();
  private oldest: KeyEntry | undefined;
  private newest: KeyEntry | undefined;
  private remembered = 0;
  private sweep: Timer | undefined;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  submit(
    task: TaskRecord,
    key: string,
    input: unknown,
    options: RunOptions,
    terms: Terms | undefined,
    resolve: Resolve,
    reject: Reject,
  ): void {
    let entry = this.entriesOf(task).get(key);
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

  private entriesOf(task: TaskRecord): Map<string, KeyEntry> {
    const entries = this.byTask.get(task) ?? new Map<string, KeyEntry>();
    if (entries.size === 0) this.byTask.set(task, entries);
    return entries;
  }

  private open(task: TaskRecord, key: string, input: unknown, options: RunOptions, terms: Terms | undefined): KeyEntry {
    const entry = new KeyEntry(this.entriesOf(task), key);
    const watched = canCancel(options);
    entry.item = this.parts.admission.submit(
      task,
      input,
      options,
      terms === undefined ? { key, watched, joinable: true } : { ...terms, key, watched, joinable: true },
      (result) => this.succeed(entry, result),
      (error) => this.fail(entry, error),
    );
    entry.siblings.set(key, entry);
    return entry;
  }

  private attach(entry: KeyEntry, callers: Caller[], options: RunOptions, resolve: Resolve, reject: Reject): void {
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
    this.parts.progress.listen(entry.item as Item, (value) => {
      for (const caller of entry.callers ?? NOBODY) if (!caller.detached) caller.onProgress?.(value);
    });
  }

  private watch(entry: KeyEntry, caller: Caller, options: RunOptions): void {
    const item = entry.item as Item;
    caller.watch = new Watch(this.parts.timers, item.task.name, options, (error, reason) => {
      caller.detached = true;
      caller.watch?.end();
      caller.reject(error);
      if (--entry.attached === 0) this.parts.admission.cancel(item, error, reason);
    });
  }

  private tell(entry: KeyEntry, how: 'resolve' | 'reject', outcome: unknown): void {
    const callers = entry.callers ?? NOBODY;
    entry.callers = undefined;
    entry.item = undefined;
    for (const caller of callers) {
      caller.watch?.end();
      if (!caller.detached) (how === 'resolve' ? caller.resolve : caller.reject)(outcome);
    }
  }

  private fail(entry: KeyEntry, error: unknown): void {
    entry.siblings.delete(entry.key);
    this.tell(entry, 'reject', error);
  }

  private succeed(entry: KeyEntry, result: unknown): void {
    const { dedupWindowMs, maxKeys } = this.parts.limits;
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
    this.sweep = this.parts.timers.after((this.oldest?.expiresAt ?? Infinity) - now() + SWEEP_DELAY_MS, () => {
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
    entry.siblings.delete(entry.key);
    this.remembered--;
    this.oldest = entry.next;
    if (this.oldest === undefined) this.newest = undefined;
    entry.next = undefined;
  }
}

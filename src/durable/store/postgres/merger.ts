// Merges the calls that arrive while a batch is under way into the next one. A round trip and a commit cost as much as
// dozens of rows, so a busy process pays them once for many calls, and an idle one waits for nothing.
import { clearTimeout, nextTick, now, setTimeout } from '../../../platform/clock.js';
import { isUnavailable } from './failures.js';

export interface Batching<Item, Result> {
  /** Gives one result for each item. If it fails for any reason but an outage, it has had no effect. */
  run(items: readonly Item[]): Promise<Result[]>;
  bytesOf?(item: Item): number;
  /** How long after the start of one batch it pays to hold back the next, with this many items in it. */
  lingerMs?(items: number): number;
  /** Whether other work waits for this item, so that its batch must not linger. */
  isPressing?(item: Item): boolean;
}

interface Call<Item, Result> {
  items: readonly Item[];
  bytes: number;
  resolve(results: Result[]): void;
  reject(error: unknown): void;
}

/** Calls are merged until the batch reaches either size. One call is never split. */
const FULL_ITEMS = 1000;
const FULL_BYTES = 16 * 2 ** 20;
const MAX_BATCHES = 2;
/** A batch that takes longer may be waiting for a lock, and the next does not wait for it. */
const OVERTAKE_MS = 100;

export class Merger<Item, Result> {
  readonly #batching: Batching<Item, Result>;
  readonly #waiting: Call<Item, Result>[] = [];
  #items = 0;
  #bytes = 0;
  #pressing = false;
  #underWay = 0;
  #lastStart = -Infinity;
  #planned = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(batching: Batching<Item, Result>) {
    this.#batching = batching;
  }

  submit(items: readonly Item[]): Promise<Result[]> {
    if (items.length === 0) return Promise.resolve([]);
    const bytes = items.reduce((sum, item) => sum + (this.#batching.bytesOf?.(item) ?? 0), 0);
    this.#items += items.length;
    this.#bytes += bytes;
    this.#pressing ||= items.some((item) => this.#batching.isPressing?.(item));
    if (!this.#planned) {
      this.#planned = true;
      nextTick(() => {
        this.#planned = false;
        this.#advance();
      });
    }
    return new Promise((resolve, reject) => this.#waiting.push({ items, bytes, resolve, reject }));
  }

  #advance(): void {
    clearTimeout(this.#timer);
    while (this.#waiting.length > 0 && this.#underWay < MAX_BATCHES) {
      const waitMs = this.#lastStart + this.#gapMs() - now();
      if (waitMs >= 1) {
        this.#timer = setTimeout(() => this.#advance(), waitMs);
        return;
      }
      this.#underWay++;
      this.#lastStart = now();
      void this.#settle(this.#takeBatch()).then(() => {
        this.#underWay--;
        this.#advance();
      });
    }
  }

  #gapMs(): number {
    if (this.#items >= FULL_ITEMS || this.#bytes >= FULL_BYTES) return 0;
    if (this.#underWay > 0) return OVERTAKE_MS;
    return this.#pressing ? 0 : (this.#batching.lingerMs?.(this.#items) ?? 0);
  }

  #takeBatch(): Call<Item, Result>[] {
    let [calls, items, bytes] = [0, 0, 0];
    for (; calls < this.#waiting.length && items < FULL_ITEMS && bytes < FULL_BYTES; calls++) {
      items += this.#waiting[calls].items.length;
      bytes += this.#waiting[calls].bytes;
    }
    this.#items -= items;
    this.#bytes -= bytes;
    this.#pressing &&= this.#items > 0;
    return this.#waiting.splice(0, calls);
  }

  async #settle(calls: readonly Call<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#batching.run(calls.flatMap(({ items }) => items));
      let at = 0;
      for (const { items, resolve } of calls) {
        resolve(results.slice(at, at + items.length));
        at += items.length;
      }
    } catch (error) {
      if (calls.length === 1 || isUnavailable(error)) {
        for (const { reject } of calls) reject(error);
        return;
      }
      // One caller's bad value must not fail the calls that happened to travel with it.
      const half = calls.length >> 1;
      await this.#settle(calls.slice(0, half));
      await this.#settle(calls.slice(half));
    }
  }
}

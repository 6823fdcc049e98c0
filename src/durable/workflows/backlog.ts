/**
 * The signals that earlier generations of an instance left unread, when they were too many to copy at every restart.
 * The store keeps them in front of the log, where each is written once and deleted once.
 */
import type { Gateway } from '../engine/gateway.js';
import { BACKLOG_START, type BacklogChange, type StoredEvent } from '../store/contract.js';
import { nameIn } from './log.js';

export function isInBacklog({ seq }: StoredEvent): boolean {
  return seq < 0;
}

export class Backlog {
  /** Oldest first. */
  readonly #byName = new Map<string, StoredEvent[]>();
  readonly #refs = new Set<string>();
  /** What this generation has taken. The store has those until it restarts, so that a replay finds them again. */
  readonly #taken = new Set<StoredEvent>();
  #lastSeq = BACKLOG_START;

  static async read(gateway: Gateway, id: string): Promise<Backlog> {
    const backlog = new Backlog();
    for await (const page of gateway.events(id, BACKLOG_START)) {
      for (const event of page) {
        if (!isInBacklog(event)) return backlog;
        backlog.#add(event);
      }
    }
    return backlog;
  }

  get size(): number {
    return this.#refs.size;
  }

  has(ref: string): boolean {
    return this.#refs.has(ref);
  }

  take(name: string): StoredEvent | undefined {
    const signal = this.#byName.get(name)?.shift();
    if (!signal) return undefined;
    this.#refs.delete(signal.ref);
    this.#taken.add(signal);
    return signal;
  }

  /** Undoes the latest `take` of this signal's name. */
  putBack(signal: StoredEvent): void {
    this.#byName.get(nameIn(signal.ref))?.unshift(signal);
    this.#refs.add(signal.ref);
    this.#taken.delete(signal);
  }

  /** Becomes the next generation's backlog, with these signals at its end, and says what the store must do to match. */
  handOver(unread: readonly StoredEvent[]): BacklogChange | undefined {
    const remove = [...this.#taken].map(({ seq }) => seq);
    this.#taken.clear();
    const add = unread.map((signal, index) => ({ ...signal, seq: this.#lastSeq + index + 1 }));
    for (const signal of add) this.#add(signal);
    return remove.length + add.length > 0 ? { remove, add } : undefined;
  }

  #add(signal: StoredEvent): void {
    const name = nameIn(signal.ref);
    const queue = this.#byName.get(name);
    if (queue) queue.push(signal);
    else this.#byName.set(name, [signal]);
    this.#refs.add(signal.ref);
    this.#lastSeq = signal.seq;
  }
}

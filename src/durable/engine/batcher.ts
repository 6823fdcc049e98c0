/** Turns the requests of one turn of the event loop into one call. */
import { setImmediate } from '../../platform/clock.js';
import { inOwnContext } from './own-context.js';

const MAX_BATCH_ITEMS = 1000;
const MAX_BATCH_BYTES = 16 * 2 ** 20;

interface Entry<Item, Answer> {
  item: Item;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

export interface BatchHandler<Item, Answer> {
  send(items: Item[]): Promise<Answer[]>;
  bytesOf(item: Item): number;
  /** Whether this error may be the fault of one item, so that the others deserve a call without it. */
  mayBeOneItem(error: unknown): boolean;
}

export class Batcher<Item, Answer> {
  readonly #handler: BatchHandler<Item, Answer>;
  #entries: Entry<Item, Answer>[] = [];
  #bytes = 0;

  constructor(handler: BatchHandler<Item, Answer>) {
    this.#handler = handler;
  }

  get isEmpty(): boolean {
    return this.#entries.length === 0;
  }

  submit(item: Item): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const count = this.#entries.push({ item, resolve, reject });
      this.#bytes += this.#handler.bytesOf(item);
      if (count >= MAX_BATCH_ITEMS || this.#bytes >= MAX_BATCH_BYTES) this.flush();
      else if (count === 1) setImmediate(() => this.flush());
    });
  }

  flush(): void {
    const entries = this.#entries;
    if (entries.length === 0) return;
    this.#entries = [];
    this.#bytes = 0;
    // The call serves many callers, and must not be traced as the first one's.
    inOwnContext(() => this.#send(entries));
  }

  #send(entries: Entry<Item, Answer>[]): void {
    this.#handler.send(entries.map((entry) => entry.item)).then(
      (answers) => {
        for (let index = 0; index < entries.length; index++) entries[index].resolve(answers[index]);
      },
      (error) => {
        if (entries.length > 1 && this.#handler.mayBeOneItem(error)) {
          this.#send(entries.slice(0, entries.length >> 1));
          this.#send(entries.slice(entries.length >> 1));
        } else {
          for (const entry of entries) entry.reject(error);
        }
      },
    );
  }
}

/** A ring buffer, which keeps the newest `capacity` entries of a sequence. */
export class Ring<Entry> {
  /** Entries added so far, kept or not. */
  added = 0;
  readonly #capacity: number;
  readonly #entries: Entry[] = [];

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  add(entry: Entry): void {
    this.#entries[this.added++ % this.#capacity] = entry;
  }

  /** Oldest first. */
  toArray(): Entry[] {
    const oldest = this.added % this.#capacity;
    return [...this.#entries.slice(oldest), ...this.#entries.slice(0, oldest)];
  }
}

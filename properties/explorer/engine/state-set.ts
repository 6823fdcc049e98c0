/** So a search can be bounded by at most 6 preemptions. */
const ALLOWANCE_MASK = 7;

/**
 * The states seen so far, by 61 bits of their hash, each with the most preemptions that were left on reaching it. One
 * typed array, since a `Set` holds only 2^24 entries and is ten times the size.
 */
export class StateSet {
  size = 0;
  private table = new Int32Array(1 << 14);

  /** False if the state has been reached before, with at least this allowance. */
  add(low: number, high: number, allowance: number): boolean {
    const { table } = this;
    const at = find(table, low, high);
    const before = table[at + 1] & ALLOWANCE_MASK;
    if (before > allowance) return false;
    table[at] = low;
    table[at + 1] = (high & ~ALLOWANCE_MASK) | (allowance + 1);
    if (before === 0 && ++this.size * 3 > table.length) this.grow();
    return true;
  }

  private grow(): void {
    const old = this.table;
    this.table = new Int32Array(old.length * 2);
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue;
      const to = find(this.table, old[from], old[from + 1]);
      this.table[to] = old[from];
      this.table[to + 1] = old[from + 1];
    }
  }
}

/** Where the hash is, or the free place where it belongs. */
function find(table: Int32Array, low: number, high: number): number {
  const mask = table.length - 1;
  let at = (low << 1) & mask;
  while (table[at + 1] !== 0 && (table[at] !== low || ((table[at + 1] ^ high) & ~ALLOWANCE_MASK) !== 0)) {
    at = (at + 2) & mask;
  }
  return at;
}

// A 64-bit digest of a run of encoded values, which tells a generator that repeats itself from one that does not. It
// guards against accidents, not against a task that looks for a collision.

export class Digest {
  private first = 0x243f6a88;
  private second = 0x13198a2e;

  /** Takes in one more value, and writes the digest so far into `into`. */
  stamp(into: { first: number; second: number }, view: DataView, offset: number, size: number): void {
    let first = this.first ^ size;
    let { second } = this;
    const end = offset + size;
    for (let at = offset; at < end; ) {
      const isWord = at + 4 <= end;
      const word = isWord ? view.getInt32(at, true) : view.getUint8(at);
      at += isWord ? 4 : 1;
      // Each step can be undone, so two runs that differ in one word always end in different digests.
      first = Math.imul(first ^ word, 0x9e3779b1);
      first ^= first >>> 15;
      second = Math.imul((second + word) | 0, 0x85ebca6b);
      second ^= second >>> 13;
    }
    into.first = this.first = first;
    into.second = this.second = second;
  }
}

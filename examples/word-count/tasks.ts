const WORD = /[\p{L}\p{M}\p{N}]+(?:['’][\p{L}\p{M}]+)*/gu;

export type Counts = Map<string, number>;

/** How often each word occurs in these lines, whatever its case. */
export function countWords(lines: string[]): Counts {
  const counts: Counts = new Map();
  for (const line of lines) {
    for (const word of line.toLowerCase().match(WORD) ?? []) counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  return counts;
}

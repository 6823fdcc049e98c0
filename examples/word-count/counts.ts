import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import { type Counts, countWords } from './tasks.js';

const LINES_AT_ONCE = 10_000;

/** Adds `more` to `total`. `reduce` lets its `combine` change the left side, which spares a copy. */
export function addCounts(total: Counts, more: Counts): Counts {
  for (const [word, count] of more) total.set(word, (total.get(word) ?? 0) + count);
  return total;
}

/** The same count on one thread, with only Node. */
export async function countSerially(file: string): Promise<Counts> {
  const total: Counts = new Map();
  const lines: string[] = [];
  for await (const line of createInterface({ input: createReadStream(file) })) {
    if (lines.push(line) === LINES_AT_ONCE) addCounts(total, countWords(lines.splice(0)));
  }
  return addCounts(total, countWords(lines));
}

import { createReadStream } from 'node:fs';

const READ_BYTES = 2 ** 20;
const MAX_WORD_LENGTH = 16 * 2 ** 20;

/** Reads a UTF-8 file as passages of about a megabyte that end between two words. */
export async function* readPassages(file: string): AsyncGenerator<string> {
  let unfinished = '';
  for await (const chunk of createReadStream(file, { encoding: 'utf8', highWaterMark: READ_BYTES })) {
    if (chunk.includes('\0')) throw new Error(`${file} is not UTF-8 text.`);
    const cut = Math.max(...[' ', '\n', '\r', '\t', ','].map((separator) => chunk.lastIndexOf(separator))) + 1;
    if (cut > 0) {
      yield unfinished + chunk.slice(0, cut);
      unfinished = '';
    }
    unfinished += chunk.slice(cut);
    if (unfinished.length > MAX_WORD_LENGTH)
      throw new Error(`${file} has ${MAX_WORD_LENGTH} characters with no space.`);
  }
  yield unfinished;
}

/** Adds up the counts of many passages. */
export async function addCounts(
  parts: AsyncIterable<Map<string, number>> | Iterable<Map<string, number>>,
): Promise<Map<string, number>> {
  const total = new Map<string, number>();
  for await (const part of parts) {
    for (const [word, count] of part) total.set(word, (total.get(word) ?? 0) + count);
  }
  return total;
}

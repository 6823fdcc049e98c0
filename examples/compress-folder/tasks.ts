import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import type { TaskContext } from 'skua';

/** A stretch of a file. Gzipped parts, one after another, are a valid gzip file. */
export interface Part {
  path: string;
  start: number;
  length: number;
}

/** The size and hash of a compressed part, or why it could not be read. */
export type Outcome = { bytes: number; sha256: string } | { unreadable: string };

/** Compresses and hashes one part. Nothing is written, so running it twice is harmless. */
export function compress(part: Part, ctx?: TaskContext): { itemId: number | undefined; outcome: Outcome } {
  return { itemId: ctx?.itemId, outcome: outcomeOf(part) };
}

function outcomeOf(part: Part): Outcome {
  let content: Buffer;
  try {
    content = read(part);
  } catch (error) {
    return { unreadable: (error as NodeJS.ErrnoException).code ?? String(error) };
  }
  const compressed = gzipSync(content);
  return { bytes: compressed.length, sha256: createHash('sha256').update(compressed).digest('hex') };
}

function read({ path, start, length }: Part): Buffer {
  const content = Buffer.allocUnsafe(length);
  const file = openSync(path, 'r');
  try {
    let filled = 0;
    while (filled < length) {
      const count = readSync(file, content, filled, length - filled, start + filled);
      if (count === 0) break;
      filled += count;
    }
    return content.subarray(0, filled);
  } finally {
    closeSync(file);
  }
}

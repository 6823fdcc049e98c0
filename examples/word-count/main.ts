// Counts the words of a file of any size: each worker reads its own share of the lines, and sends back only counts.
//   npx tsx examples/word-count/main.ts [file]
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createPool, lines } from 'skua';
import { timed } from '../support.js';
import { addCounts, countSerially } from './counts.js';
import { samplePassage } from './sample.js';

/** About 50 MB of text, removed when the program ends. */
function writeSample(): string {
  const folder = mkdtempSync(join(tmpdir(), 'word-count-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'sample.txt'), samplePassage(200_000).repeat(45));
  return join(folder, 'sample.txt');
}

const file = process.argv[2] ?? writeSample();

await using pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url));
await pool.started();

const counts = await timed('skua', () => pool.reduce('countWords', lines(file), addCounts, { initial: new Map() }));
assert.deepEqual(counts, await timed('serial', () => countSerially(file)));

const ranking = [...counts].sort(([, a], [, b]) => b - a);
for (const [word, count] of ranking.slice(0, 5)) console.log(`${String(count).padStart(10)}  ${word}`);
console.log(`${ranking.reduce((sum, [, count]) => sum + count, 0)} words, ${counts.size} of them different.`);

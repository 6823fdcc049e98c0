// Counts the words of a file of any size: `stream` reads only as far ahead as the workers need.
//   npx tsx examples/word-count/main.ts [file]
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createPool } from 'skua';
import { timed } from '../support.js';
import { addCounts, readPassages } from './passages.js';
import { samplePassage } from './sample.js';
import { countWords } from './tasks.js';

/** About 50 MB of text, removed when the program ends. */
function writeSample(): string {
  const folder = mkdtempSync(join(tmpdir(), 'word-count-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'sample.txt'), samplePassage(200_000).repeat(45));
  return join(folder, 'sample.txt');
}

async function* countSerially(passages: AsyncIterable<string>): AsyncGenerator<Map<string, number>> {
  for await (const passage of passages) yield countWords(passage);
}

const file = process.argv[2] ?? writeSample();

await using pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url));
await pool.started();

const expected = await timed('serial', () => addCounts(countSerially(readPassages(file))));
const counts = await timed('skua', () => addCounts(pool.stream('countWords', readPassages(file), { ordered: false })));
assert.deepEqual(counts, expected);

const ranking = [...counts].sort(([, a], [, b]) => b - a);
for (const [word, count] of ranking.slice(0, 5)) console.log(`${String(count).padStart(10)}  ${word}`);
console.log(`${ranking.reduce((sum, [, count]) => sum + count, 0)} words, ${counts.size} of them different.`);

// A merge sort on shared memory that gives the right answer although a worker dies in the middle of it.
//   npx tsx examples/merge-sort/main.ts [count]
import assert from 'node:assert/strict';
import { createPool } from 'skua';
import { integerArgument, timed } from '../support.js';
import { mergeSort, sharedNumbers } from './sort.js';

const count = integerArgument('count', 4_000_000, 1, 50_000_000);
const numbers = sharedNumbers(count);
for (let index = 0; index < count; index++) numbers[index] = Math.random();

await using pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url));
await pool.started();

const expected = await timed('Float64Array.sort', () => numbers.slice().sort());
assert.deepEqual(await timed('skua', () => mergeSort(pool, numbers)), expected);

const sorting = timed('skua, with a worker killed', () => mergeSort(pool, numbers));
setTimeout(() => pool.killWorker(), 10);
assert.deepEqual(await sorting, expected);

console.log(`Sorted ${count} numbers correctly, with ${pool.stats().redelivered} redelivered.`);

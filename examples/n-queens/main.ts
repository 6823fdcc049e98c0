// An irregular search by nested fork and join: in how many ways can n queens share a board in peace?
//   npx tsx examples/n-queens/main.ts [size]
import assert from 'node:assert/strict';
import { createPool } from 'skua';
import { integerArgument, timed } from '../support.js';
import { countSerially, emptyBoard } from './board.js';

const board = emptyBoard(integerArgument('size', 14, 1, 18));

await using pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url));
await pool.started();

const expected = await timed('serial', () => countSerially(board));
const solutions = await timed('skua', () => pool.run('queens', board));
assert.equal(solutions, expected);

console.log(`${board.size} queens have ${solutions} solutions; ${pool.stats().stolen} subtrees were stolen.`);

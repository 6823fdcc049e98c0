import { setImmediate as turn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { sharedArray } from '../../index.js';
import { recordWarnings } from '../fixtures/harness.js';
import { loopPool } from '../parallel/fixtures/pool.js';

const namesSharedArray = { name: 'SkuaWarning', message: expect.stringContaining('sharedArray') };

test.each([
  ['by itself', new Int32Array([1, 2, 3, 4])],
  ['as an output beside shared memory', { from: sharedArray(Int32Array, 4), to: new Int32Array(4) }],
])('forRange warns once of a typed array that is not shared, %s', async (_, copied) => {
  const warnings = recordWarnings();
  const pool = loopPool({ threads: 1 });
  const visit = (input) => pool.forRange('bounds', { start: 0, end: 4, input });
  await visit({ table: new Int32Array([1, 2]), to: sharedArray(Int32Array, 4) });
  await pool.reduceRange('bounds', { start: 0, end: 4, input: copied }, (left) => left);
  await turn();
  expect(warnings).toEqual([]);
  await Promise.all([visit(copied), visit(copied)]);
  await turn();
  expect(warnings).toMatchObject([namesSharedArray]);
});

test.each([
  ['run', (pool, input) => pool.run('byteLength', input)],
  ['run with options', (pool, input) => pool.run('byteLength', input, { priority: 'high' })],
  ['map', (pool, input) => pool.map('byteLength', [input])],
  ['reduce', (pool, input) => pool.reduce('byteLength', [input], (left) => left)],
])('%s warns once of a small view that drags a large buffer along', async (_, send) => {
  const warnings = recordWarnings();
  const pool = loopPool({ threads: 1 });
  const large = new Float64Array(2 ** 16);
  const rows = Array.from({ length: 8 }, (_, row) => large.subarray(row * 2 ** 13, (row + 1) * 2 ** 13));
  const shared = sharedArray(Float64Array, large).subarray(0, 8);
  const [smallBuffer, wholeBuffer] = [new Uint8Array(1024).subarray(0, 8), large.buffer];
  for (const input of [
    [large, smallBuffer],
    [wholeBuffer, rows[0]],
    rows,
    { large, shared },
    [large, Buffer.alloc(2 ** 20).subarray(0, 8)],
  ])
    await send(pool, input);
  await turn();
  expect(warnings).toEqual([]);
  await Promise.all([send(pool, { row: rows[1] }), send(pool, rows[2])]);
  await turn();
  expect(warnings).toMatchObject([namesSharedArray]);
});

// A parallel loop whose rows differ in cost, painting into shared memory.
//   npx tsx examples/mandelbrot/main.ts [width] [file.png]
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { encode } from 'fast-png';
import { createPool } from 'skua';
import { integerArgument, timed } from '../support.js';
import { blankPicture } from './picture.js';
import { paintRows } from './tasks.js';

const picture = blankPicture(integerArgument('width', 1600, 1, 16_000));
const { width, height, pixels } = picture;
const file = process.argv[3] ?? join(tmpdir(), 'mandelbrot.png');

await using pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url));
await pool.started();

const expected = blankPicture(width);
await timed('serial', () => paintRows({ start: 0, end: height, input: expected }));
await timed('skua', () => pool.forRange('paintRows', { start: 0, end: height, input: picture }));
assert.equal(Buffer.compare(pixels, expected.pixels), 0, 'the two pictures differ');

await writeFile(file, encode({ width, height, data: pixels, channels: 3 }));
console.log(`Wrote ${width} × ${height} pixels to ${file}.`);

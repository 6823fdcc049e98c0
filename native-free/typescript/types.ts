/** Compiled and never run: each `@ts-expect-error` fails the build if its line is accepted. */
import { createPool, lines, type Settled, sharedArray } from 'skua';
import { openDurable } from 'skua/durable';
import { prometheus } from 'skua/observe';
import Piscina from 'skua/piscina';

const pool = createPool<typeof import('./tasks.js')>('./tasks.js');
const photo = { width: 1, height: 1 };

export const area: number = await pool.run('area', photo);
export const awaited: string = await pool.run('name');
export const unwrapped: Uint8Array = await pool.run('zeros', 1);
export const mapped: number[] = await pool.map('area', [photo]);
export const collected: Settled<number>[] = await pool.map('area', [photo], { onError: 'collect' });
export const streamed: AsyncIterable<number> = pool.stream('area', new Set([photo]));
export const reduced: number = await pool.reduceRange('count', { start: 0, end: 9 }, (a, b) => a + b);
export const folded: number = await pool.reduce('letters', lines('words.txt'), (a, b) => a + b);
export const pixels: Float32Array = sharedArray(Float32Array, [0.5]);
export const everywhere: string[] = await pool.broadcast('name');
export const metrics: string = await prometheus(await openDurable({ pool, store: 'jobs.db' }));
export const compatible: Promise<number> = new Piscina<string, number>().run('');
pool.on('redelivery', (event) => event.attempt.toFixed());

// @ts-expect-error: no such task
pool.run('aera', photo);
// @ts-expect-error: `setup` is no task
pool.run('setup');
// @ts-expect-error: the wrong input
pool.run('area', 'photo');
// @ts-expect-error: no input
pool.run('area');
// @ts-expect-error: the wrong result
export const wrong: string = await pool.run('area', photo);
// @ts-expect-error: the wrong elements
pool.map('area', [1]);
// @ts-expect-error: no such option
pool.run('area', photo, { timeout: 1 });
// @ts-expect-error: no such event
pool.on('exit', () => {});
// @ts-expect-error: the task takes strings
pool.reduce('letters', [1], (a, b) => a + b);
// @ts-expect-error: these hold bigints
sharedArray(BigInt64Array, [1]);
// @ts-expect-error: the wrong fold
pool.reduceRange('count', { start: 0, end: 9 }, (a, b) => `${a}${b}`);

import { createRequire } from 'node:module';
import Piscina, { FixedQueue } from 'piscina';

const filename = new URL('./task.cjs', import.meta.url).href;
const pool = new Piscina<number, Uint8Array>({ filename, workerData: 7, taskQueue: new FixedQueue() });
const installed = createRequire(import.meta.url)('piscina/package.json').name;
console.log(JSON.stringify({ bytes: [...(await pool.run(3))], installed }));

// @ts-expect-error: the wrong input
export const refused = () => pool.run('3');

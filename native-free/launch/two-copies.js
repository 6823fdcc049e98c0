import { deepStrictEqual, notStrictEqual, rejects } from 'node:assert';
import { createRequire } from 'node:module';
import * as imported from 'skua';
import { job } from './job.js';

const required = createRequire(import.meta.url)('skua');
notStrictEqual(required.createPool, imported.createPool);

const results = await Promise.all([job(imported.createPool), job(imported.createPool), job(required.createPool)]);
deepStrictEqual(results, [42, 42, 42]);
await rejects(required.createPool('./tasks.js', { threads: 1 }).run('missing'), imported.SkuaError);
console.log(results[0]);

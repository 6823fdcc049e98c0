import { rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { folderWith, next, record, recordWarnings, rejection, startPool, until } from '../fixtures/harness.js';

const moduleOf = (text: string, name = 'tasks.mjs') => join(folderWith({ [name]: text }), name);

describe('a task module', () => {
  test.each([
    ['a path', (path: string) => path],
    ['a relative path', (path: string) => relative(process.cwd(), path)],
    ['a URL', pathToFileURL],
    ['a file: string', (path: string) => pathToFileURL(path).href],
  ])('may be %s, with spaces and accents', async (_, spell) => {
    const path = moduleOf('export const twice = async (n) => 2 * n;', 'mes tâches 100% #1/été.mjs');
    expect(await startPool({}, spell(path)).run('twice', 4)).toBe(8);
  });

  test('may be CommonJS, with exports that Node cannot see by name', async () => {
    const text = 'module.exports = { base: 3, ["add" + "Base"](n) { return this.base + n; } };';
    expect(await startPool({}, moduleOf(text, 'tasks.cjs')).run('addBase', 4)).toBe(7);
  });

  test('keeps its timers and sockets going while its worker is idle', async () => {
    const text = `
      import { createServer } from 'node:http';
      const server = createServer((_, response) => setTimeout(() => response.end('awake'), 5));
      export const listen = () => new Promise((done) => server.listen(0, '127.0.0.1', () => done(server.address())));`;
    const { port } = await startPool({}, moduleOf(text)).run('listen');
    expect(await (await fetch(`http://127.0.0.1:${port}`)).text()).toBe('awake');
  });
});

describe('a module that does not load', () => {
  test.each([
    ['is missing', undefined, { code: 'ERR_MODULE_NOT_FOUND' }],
    ['does not parse', 'export function (', { name: 'SyntaxError' }],
    ['throws', 'throw new RangeError("no licence");', { name: 'RangeError', message: 'no licence' }],
    ['exits', 'process.exit(3);', { code: 'SKUA_WORKER_EXIT' }],
    ['fails in setup', 'export async function setup() { throw new Error("no database"); }', { message: 'no database' }],
  ])('because it %s rejects every call with that cause, and is not tried again', async (_, text, cause) => {
    const path = text === undefined ? join(folderWith({}), 'missing.mjs') : moduleOf(text);
    const pool = startPool({ threads: 2 }, path);
    const exits = record(pool, 'workerExit');
    const early = [pool.started(), pool.run('any'), pool.run('any', {}, { delayMs: 60_000 })].map(rejection);
    const errors = await Promise.all(early);
    errors.push(...(await Promise.all([pool.run('any'), pool.ready(), pool.broadcast('any')].map(rejection))));
    for (const error of errors) expect(error).toMatchObject({ code: 'SKUA_LOAD_FAILED', cause });
    await pool.close();
    await until(() => pool.stats().workers.length === 0);
    expect(exits).toHaveLength(2);
  });

  test.each([
    ['/_next/static/media/tasks.955eaad5.mjs', true],
    ['/app/.next/server/assets/tasks.3ez9liuu1y2g6.mjs', true],
    ['/app/server/assets/tasks.mjs', false],
  ])('at %s is told from an asset of Next.js', async (path, isAsset) => {
    const { message } = await rejection(startPool({}, path).started());
    expect(message.includes("createPool('./workers/tasks.mjs')")).toBe(isAsset);
  });

  test('in a replacement is tried a few times, since a deploy may be under way', async () => {
    const text = 'export const one = () => 1;';
    const path = moduleOf(text);
    const pool = startPool({}, path);
    await pool.started();
    rmSync(path);
    pool.killWorker();
    const result = next(pool, 'workerExit').then(() => pool.run('one'));
    pool.on('workerExit', ({ reason }) => reason === 'crash' && writeFileSync(path, text));
    expect(await result).toBe(1);
  });
});

test('a misspelt task is named beside the tasks that there are, before the module has loaded and after', async () => {
  const text = 'export function resize() {} export function crop() {} export function setup() {} export const n = 1;';
  const pool = startPool({ retryOnError: true }, moduleOf(text));
  const early = rejection(pool.run('resise'));
  await pool.run('crop');
  for (const error of [await early, await rejection(pool.run('resise'))]) {
    expect(error).toMatchObject({
      code: 'SKUA_UNKNOWN_TASK',
      message: 'There is no task "resise": the module has crop, resize',
    });
  }
  for (const name of ['setup', 'n', 'toString', '__proto__', '', undefined, Symbol('s')]) {
    expect((await rejection(pool.run(name as string))).code).toBe('SKUA_UNKNOWN_TASK');
  }
  expect(Object.keys(pool.stats().tasks).sort()).toEqual(['crop', 'resize']);
});

describe('setup and teardown', () => {
  const text = `
    import { workerData as counts } from 'node:worker_threads';
    const tick = () => new Promise((resolve) => setTimeout(resolve, 5));
    let ready = false;
    export async function setup({ workerId }) { await tick(); ready = true; Atomics.add(counts, workerId, 1); }
    export async function teardown({ workerId }) { await tick(); Atomics.add(counts, workerId, 10); }
    export const isReady = () => ready;`;

  test('run once on each worker, before its first task and at close', async () => {
    const counts = new Int32Array(new SharedArrayBuffer(8));
    const pool = startPool({ threads: 2, workerData: counts }, moduleOf(text));
    const first = pool.run('isReady');
    await pool.started();
    expect([await first, ...counts]).toEqual([true, 1, 1]);
    await pool.close();
    expect([...counts]).toEqual([11, 11]);
  });

  test('a teardown that throws is a warning, and close still resolves', async () => {
    const warnings = recordWarnings();
    await startPool({}, moduleOf('export function teardown() { throw new Error("stuck lid"); }')).close();
    await until(() => warnings.length > 0);
    expect(warnings[0].message).toBe('teardown threw on worker 0: stuck lid');
  });
});

test('a worker that keeps dying with nothing in flight is replaced ever more slowly', async () => {
  const pool = startPool({}, moduleOf('export function setup() { setTimeout(() => process.exit(1)); }'));
  const times: number[] = [];
  pool.on('workerExit', () => times.push(performance.now()));
  await until(() => times.length === 7);
  expect(times[6] - times[5]).toBeGreaterThan(300);
});

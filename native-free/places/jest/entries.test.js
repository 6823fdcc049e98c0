const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { createPool } = require('skua');
const { openDurable } = require('skua/durable');
const { prometheus } = require('skua/observe');
const Piscina = require('skua/piscina');
const { openTestApp } = require('skua/testing');

const filename = require.resolve('../smoke/tasks.cjs');
const workflows = {
  async squareLater(value, wf) {
    await wf.sleep('pause', 1);
    return wf.step('square', 'square', value);
  },
};

test("a module may be named by Node's URL, or by the environment's", async () => {
  for (const url of [pathToFileURL(filename), new URL(pathToFileURL(filename).href)]) {
    const pool = createPool(url, { threads: 1 });
    expect(await pool.run('square', 3)).toBe(9);
    expect(await prometheus(pool)).toContain('skua_redelivered_total');
    await pool.close();
  }
});

test('skua/piscina runs a task, and moves a buffer', async () => {
  const piscina = new Piscina({ filename, name: 'echo', maxThreads: 1 });
  const buffer = new ArrayBuffer(1 << 20);
  const echoed = await piscina.run(buffer, { transferList: [buffer] });
  expect([buffer.byteLength, echoed.byteLength]).toEqual([0, 1 << 20]);
  await piscina.destroy();
});

test('a durable app runs a workflow on a file', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'skua-jest-'));
  const pool = createPool(filename, { threads: 1 });
  const app = await openDurable({ pool, workflows, store: pathToFileURL(join(folder, 'jobs.db')) });
  expect(await app.result((await app.start('squareLater', 4)).id)).toBe(16);
  await app.close();
  await pool.close();
  rmSync(folder, { recursive: true });
});

test('a test app runs it on its own clock', async () => {
  const app = await openTestApp({ tasks: require(filename), workflows });
  const { id } = await app.start('squareLater', 5);
  await app.advance(1);
  expect(await app.result(id)).toBe(25);
  await app.close();
});

test('a pool works under fake timers', async () => {
  jest.useFakeTimers();
  const pool = createPool(filename, { threads: 1 });
  expect(await pool.run('square', 6, { delayMs: 1 })).toBe(36);
  await pool.close();
  jest.useRealTimers();
});

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fixture, folderWith, runScript, startPool } from '../fixtures/harness.js';

const TASKS = fixture('traffic-tasks.js');
const logged = (folder: string, ...names: string[]) => names.map((name) => readFileSync(join(folder, name), 'utf8'));

describe('when the process ends without close()', () => {
  test('a worker runs teardown and finishes its writes, and beforeExit still comes once', async () => {
    const folder = folderWith({});
    const output = await runScript(`
      process.on('beforeExit', () => console.log('dry'));
      await createPool('${TASKS}', { threads: 1, workerData: 'noisy' }).run('logLazily', ${JSON.stringify(folder)});`);
    expect(output).toEqual({ stdout: 'dry\ntorn down\n', stderr: '' });
    expect(logged(folder, 'stream', 'timer', 'exit')).toEqual(['logged', 'logged', 'logged']);
  });

  test('a crash after the last call is still a warning', async () => {
    const { stderr } = await runScript(`await createPool('${TASKS}', { threads: 1 }).run('forgetAwait');`);
    expect(stderr.match(/SkuaWarning: .*audit write failed/g)).toHaveLength(1);
  });

  test('so is one that the thread has announced, if it is slow to exit', async () => {
    const { stderr } = await runScript(`
      const arrived = new Int32Array(new SharedArrayBuffer(4));
      await createPool('${TASKS}', { threads: 1 }).run('crashAndLinger', arrived);
      Atomics.wait(arrived, 0, 0);
      for (let turn = 0; turn < 2; turn++) await new Promise(setImmediate);
      process.on('exit', () => Atomics.store(arrived, 0, 2) && Atomics.notify(arrived, 0));`);
    expect(stderr.match(/SkuaWarning: .*audit write failed/g)).toHaveLength(1);
  });

  test('process.exit() waits for no worker', async () => {
    const script = `await createPool('${TASKS}', { threads: 1, workerData: 'noisy' }).run('echo'); process.exit();`;
    expect(await runScript(script)).toEqual({ stdout: '', stderr: '' });
  });
});

test('close() lets the writes that are under way finish', async () => {
  const [pool, folder] = [startPool({}, TASKS), folderWith({})];
  await Promise.all([pool.run('logLazily', folder), pool.close()]);
  expect(logged(folder, 'stream', 'exit')).toEqual(['logged', 'logged']);
});

test.each(['--max-old-space-size', '--max-heap-size'])(
  '%s, which overrides resourceLimits, is one warning',
  async (flag) => {
    const make = `createPool(tasks, { minThreads: 0, resourceLimits: { maxOldGenerationSizeMb: 16 } });`;
    const { stderr } = await runScript(make + make, [`${flag}=512`]);
    expect(stderr.match(new RegExp(`maxOldGenerationSizeMb has no effect.*${flag}`, 'g'))).toHaveLength(1);
  },
);

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { folderWith, runScript } from '../pool/fixtures/harness.js';
import { startPiscina } from './fixtures/start.js';

const taskFile = (text: string): string => join(folderWith({ 'task.cjs': text }), 'task.cjs');

test('a task file finds a main module that is a real file, and is not itself', async () => {
  const filename = taskFile(`
    const { main } = require;
    module.exports = () => ({
      exists: require('node:fs').existsSync(main.filename),
      isScript: process.argv[1] === main.filename,
      isTask: main === module,
      loads: typeof main.require('croner').Cron,
    });`);
  expect(await startPiscina({ filename }).run(0)).toEqual({
    exists: true,
    isScript: true,
    isTask: false,
    loads: 'function',
  });
});

test('a small Buffer, as an input or in a result, has memory of its own to transfer onward', async () => {
  const filename = taskFile(`module.exports = (input) => {
    structuredClone(input, { transfer: [input.buffer] });
    return { left: input.length, bytes: Buffer.from('result') };
  };`);
  const { left, bytes } = await startPiscina({ filename }).run(Buffer.from('input'));
  const moved = structuredClone(bytes, { transfer: [bytes.buffer] });
  expect([left, bytes.length, Buffer.from(moved.buffer).toString()]).toEqual([0, 0, 'result']);
});

test('V8 coverage has every thread after close()', async () => {
  const [filename, coverage] = [taskFile('module.exports = () => 1;'), folderWith({})];
  vi.stubEnv('NODE_V8_COVERAGE', coverage);
  onTestFinished(() => void vi.unstubAllEnvs());
  await runScript(`
    import { Piscina } from 'skua/piscina';
    const pool = new Piscina({ filename: ${JSON.stringify(filename)}, minThreads: 6, maxThreads: 6 });
    await Promise.all(pool.threads.map(() => pool.run()));
    await pool.close();`);
  const reports = readdirSync(coverage).map((name) => readFileSync(join(coverage, name), 'utf8'));
  expect(reports.filter((report) => report.includes('task.cjs'))).toHaveLength(6);
});

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from 'vitest';
import { runProgram } from '../../toolkit/fixtures/run-program.js';

const CLI = fileURLToPath(new URL('../../../dist/cli.js', import.meta.url));
const TASKS = fileURLToPath(new URL('./fixtures/tasks.js', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'skua bench é '));
afterAll(() => rmSync(folder, { recursive: true }));

const skua = (...args) => runProgram(process.execPath, [CLI, ...args], folder);
const briefly = (task, ...args) => skua('bench', TASKS, task, '--duration', '30', '--threads', '1', ...args);

test('prints a row for each size, a recommendation and a chart', async () => {
  const { status, stdout } = await skua(
    'bench',
    TASKS,
    'nap',
    '--duration',
    '60',
    '--threads',
    '2',
    '--svg',
    'nap.svg',
  );
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /threads +tasks\/s +noise +speed-up +efficiency +latency p50 +latency p99\n +1 .* 1\.00× +100% .*\n +2 /,
  );
  expect(stdout).toMatch(/Recommended: \{ threads: [12] \}|No recommendation/);
  expect(readFileSync(join(folder, 'nap.svg'), 'utf8')).toContain('nap: speed-up over one thread');
});

test('--json is all that standard output holds, even if the task logs', async () => {
  const { stdout, stderr } = await briefly('chatter', '--json');
  expect(JSON.parse(stdout)).toMatchObject({
    task: 'chatter',
    recommendedThreads: 1,
    results: [{ threads: 1, speedUp: 1, efficiency: 1, tasksPerSecond: expect.any(Number) }],
  });
  expect(stderr).toContain('a line from the task');
});

test('the task gets the value in a file that Notepad saved as UTF-16', async () => {
  writeFileSync(join(folder, 'photo.json'), '\ufeff{\r\n"name": "Zoë 🐦",\r\n"width": 640\r\n}\r\n', 'utf16le');
  expect((await briefly('expectPhoto', '--input', 'photo.json')).status).toBe(0);
});

test('--worker-data reaches the threads, from a file or written out', async () => {
  writeFileSync(join(folder, 'model.json'), '{ "model": "small" }');
  for (const given of ['model.json', '{"model":"small"}']) {
    expect(await briefly('expectModel', '--worker-data', given)).toMatchObject({ status: 0, stderr: '' });
  }
});

test("a task's error ends the command with 1, and cannot steer the terminal", async () => {
  const { status, stdout, stderr } = await briefly('fail');
  expect([status, stdout]).toEqual([1, '']);
  expect(stderr).toContain('the task "fail" threw RangeError: out of \\u001b[31mfilm');
  expect(stderr).toContain('--input');
});

test('a task that ends its thread is a failure, not a slow task', async () => {
  const { status, stdout, stderr } = await briefly('exit');
  expect([status, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/code 3/);
});

test.each([
  [[], 'name a command'],
  [['bnech'], 'no command "bnech"'],
  [['bench', TASKS], 'needs a module and a task'],
  [['bench', 'missing.js', 'nap'], 'no task module at'],
  [['bench', TASKS, 'npa', '--threads', '1'], 'npa'],
  [['bench', TASKS, 'nap', '--thread', '2'], 'The options are --input'],
  [['bench', TASKS, 'nap', '--duration', '2s'], '--duration takes whole numbers'],
  [['bench', TASKS, 'nap', '--input', 'missing.json'], 'there is no such file'],
  [['bench', TASKS, 'nap', '--worker-data', '{model}'], '--worker-data is not JSON'],
  [['bench', TASKS, 'nap', '--svg', 'nowhere/chart.svg'], 'there is no folder nowhere'],
])('a wrong call ends with 2 and names the cause (%#)', async (args, cause) => {
  const { status, stderr } = await skua(...args);
  expect(stderr).toContain(cause);
  expect(status).toBe(2);
});

test('--help and --version', async () => {
  expect(await skua('bench', '--help')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('--threads <list>'),
  });
  expect((await skua('--version')).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
});

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFiles } from '../../src/durable/fixtures/scratch.js';

const env = { ...process.env, STORE: scratchFiles()() };

/** Resolves when the program has printed its first line. */
async function start(file, ...args) {
  const program = ['--import', 'tsx', fileURLToPath(new URL(file, import.meta.url)), ...args];
  const child = spawn(process.execPath, program, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const [line] = await once(createInterface(child.stdout), 'line');
  return { child, line };
}

test('a job that is accepted before there is a worker is answered when one starts', async () => {
  const { line: origin } = await start('./web.ts', '0');
  const ask = async (path, method = 'GET') => (await fetch(origin + path, { method })).json();
  const { job } = await ask('/primes/1000', 'POST');
  expect(await ask('/primes/1000', 'POST')).toEqual({ job });
  const result = ask(job);
  const { child } = await start('./worker.ts');
  expect(await result).toEqual({ primes: 168 });
  child.kill('SIGTERM');
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect(await ask(job)).toEqual({ primes: 168 });
});

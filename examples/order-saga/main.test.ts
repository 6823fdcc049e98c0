import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFiles } from '../../src/durable/fixtures/scratch.js';

const MAIN = ['--import', 'tsx', fileURLToPath(new URL('./main.ts', import.meta.url))];
const newFile = scratchFiles();

/** Starts an order, and gives its process once it waits for an answer. */
async function waitingOrder() {
  const env = { ...process.env, STORE: newFile(), CALL_MS: '0' };
  const child = spawn(process.execPath, MAIN, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = [];
  const ended = once(child, 'close').then(() => lines.join('\n'));
  const asked = new Promise((resolve) =>
    createInterface(child.stdout).on('line', (line) => lines.push(line) && line.startsWith('Waiting') && resolve()),
  );
  await Promise.race([asked, ended]);
  return {
    child,
    ended,
    run: (...args) => execFileSync(process.execPath, [...MAIN, ...args], { env, encoding: 'utf8' }),
  };
}

test('an order that is approved from another process ships', async () => {
  const { ended, run } = await waitingOrder();
  expect(run('approve')).toBe('Answered.\n');
  expect(await ended).toContain('Shipped as parcel-1001.');
});

test('an order that is killed and then rejected is undone, and not charged again', async () => {
  const { child, ended, run } = await waitingOrder();
  child.kill('SIGKILL');
  expect(await ended).toContain('charging 48900 cents');
  run('reject');
  const output = run();
  expect(output).toMatch(/refunding charge-1001.*\n.*releasing hold-.*\n.*releasing hold-.*\nUndone: not approved\./);
  expect(output).not.toMatch(/charging|reserving/);
});

import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { Audit } from './chaos/audit.js';

const MAIN = fileURLToPath(new URL('./chaos/main.ts', import.meta.url));
const chaos = (args: string) => promisify(execFile)(process.execPath, ['--import', 'tsx', MAIN, ...args.split(' ')]);

test('a short chaos run loses nothing and acks nothing twice', { timeout: 300_000 }, async () => {
  const { stdout } = await chaos('--seed 1 --threads 3 --items 40000 --kills 20 --fault-every 400');
  expect(stdout).toContain('lost 0, double acked 0, wrong outcome 0, out of order 0, started twice 0');
  for (const fault of [
    'kills',
    'exits',
    'heap exhaustions',
    'terminated hangs',
    'expired leases',
    'main thread blocks',
    'redelivered',
  ]) {
    expect(stdout).toMatch(new RegExp(`${fault} [1-9]`));
  }
});

test('chaos refuses a bad argument by name', async () => {
  await expect(chaos('--threads 2,x')).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining('--threads') });
});

test("the audit notices a second ack, a result with no ack, another item's result and a broken order", () => {
  const audit = new Audit();
  const call = { task: 'number', input: 10, options: { affinity: 1 } };
  for (const id of [1, 2, 3, 4]) audit.submitted(id);
  for (const id of [1, 1, 3, 4]) audit.accepted(id);
  audit.settled(2, 10, call, 12, false);
  audit.settled(1, 10, call, 11, false);
  audit.settled(3, 10, call, 14, false);
  audit.settled(4, 10, call, 14, false);
  expect(audit.violations).toMatchObject({ doubleAcked: 1, wrongOutcome: 2, outOfOrder: 1 });
});

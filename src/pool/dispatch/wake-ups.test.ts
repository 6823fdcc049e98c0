import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startPool } from '../fixtures/harness.js';

test.each([{}, { affinity: 'own lane' }])(
  'a worker that is marked as woken, and not notified, still runs a call with %o',
  async (options) => {
    const pool = startPool({ threads: 1 });
    await pool.started();
    // To the worker, this is a waker that the system has stopped just before it notifies.
    const notify = vi.spyOn(Atomics, 'notify').mockReturnValueOnce(0);
    onTestFinished(() => notify.mockRestore());
    while (notify.mock.calls.length === 0) {
      await sleep(20);
      expect(await pool.run('echo', 1, options)).toBe(1);
    }
  },
);

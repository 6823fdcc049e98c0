import { expect, test, vi } from 'vitest';
import { AsyncWait } from './async-wait.js';
import { ASLEEP, DOZING, Doorbell } from './doorbell.js';

function openDoorbell() {
  const doorbell = new Doorbell(new Int32Array(new SharedArrayBuffer(128)));
  const waitAsync = vi.fn(Atomics.waitAsync as (words: Int32Array, index: number, value: number) => never);
  let wait: AsyncWait;
  const woken = new Promise<void>((resolve) => {
    wait = new AsyncWait(waitAsync, resolve);
  });
  const trySleep = (state: typeof ASLEEP | typeof DOZING, hasAcks: boolean) =>
    doorbell.trySleep(state, wait, () => hasAcks);
  return { doorbell, waitAsync, woken, trySleep };
}

test('the coordinator may doze on unread acks, but not sleep on them', () => {
  const { doorbell, trySleep } = openDoorbell();
  expect([trySleep(ASLEEP, true), doorbell.words[0]]).toEqual([false, 0]);
  expect([trySleep(DOZING, true), doorbell.words[0]]).toEqual([true, DOZING]);
});

test('one wait serves every sleep until the bell rings', async () => {
  const { doorbell, waitAsync, woken, trySleep } = openDoorbell();
  trySleep(ASLEEP, false);
  doorbell.announceAwake();
  expect([trySleep(ASLEEP, false), waitAsync.mock.calls.length]).toEqual([true, 1]);
  doorbell.ring();
  await woken;
  expect([trySleep(ASLEEP, false), waitAsync.mock.calls.length]).toEqual([true, 2]);
});

test('a nap lasts no longer than its burst', async () => {
  const { doorbell } = openDoorbell();
  const naps: unknown[] = [];
  const nap = () => doorbell.nap(1, (words, index, value) => naps.push(Atomics.waitAsync(words, index, value).value));
  doorbell.beginBurst();
  nap();
  expect(doorbell.inBurst()).toBe(true);
  doorbell.endBurst();
  nap();
  expect([doorbell.inBurst(), ...(await Promise.all(naps))]).toEqual([false, 'ok', 'not-equal']);
});

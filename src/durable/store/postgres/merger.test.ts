import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { SkuaError } from '../../../api/errors.js';
import { Merger } from './merger.js';

// The platform's clock ignores fake timers.
vi.mock('../../../platform/clock.js', () => ({
  setTimeout: (callback, ms) => setTimeout(callback, ms),
  clearTimeout: (timer) => clearTimeout(timer),
  now: () => performance.now(),
  nextTick: process.nextTick,
}));

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] }));
afterEach(() => void vi.useRealTimers());

const turn = () => new Promise(setImmediate);

/** A merger whose batches end when the test says so. */
function manual(options = {}) {
  const batches = [];
  const run = (items) =>
    new Promise((resolve, reject) => batches.push({ items, reject, end: () => resolve(items.map((n) => -n)) }));
  return { merger: new Merger({ run, ...options }), batches, sent: () => batches.map(({ items }) => items) };
}

it('merges what arrives during a batch, and gives each caller its own results', async () => {
  const { merger, batches, sent } = manual();
  const calls = [merger.submit([1])];
  await turn();
  calls.push(merger.submit([2, 3]), merger.submit([4]));
  await turn();
  expect(sent()).toEqual([[1]]);
  batches[0].end();
  await turn();
  batches[1].end();
  expect(sent()).toEqual([[1], [2, 3, 4]]);
  expect(await Promise.all(calls)).toEqual([[-1], [-2, -3], [-4]]);
});

it('lets one batch overtake another that is stuck', async () => {
  const { merger, sent } = manual();
  for (const n of [1, 2, 3]) {
    void merger.submit([n]);
    await turn();
    vi.advanceTimersByTime(100);
  }
  expect(sent()).toEqual([[1], [2]]);
});

it('lingers when asked to, but not with a full batch', async () => {
  const { merger, batches, sent } = manual({ lingerMs: () => 30, bytesOf: (n) => n });
  void merger.submit([1]);
  await turn();
  batches[0].end();
  void merger.submit([2]);
  await turn();
  expect(sent()).toEqual([[1]]);
  for (const n of [2 ** 24, 3]) void merger.submit([n]);
  await turn();
  expect(sent()).toEqual([[1], [2, 2 ** 24]]);
});

it('does not linger with an item that something waits for, and lingers again after it', async () => {
  const { merger, batches, sent } = manual({ lingerMs: () => 30, isPressing: (n) => n === 3 });
  for (const items of [[1], [2], [3], [4]]) {
    void merger.submit(items);
    await turn();
    batches.at(-1).end();
    await turn();
  }
  expect(sent()).toEqual([[1], [2, 3]]);
});

it('fails only the call with the bad value, but every call in an outage', async () => {
  async function outcomes(code) {
    const run = async (items) => (items.includes(3) ? Promise.reject(new SkuaError(code, '')) : items);
    const merger = new Merger({ run });
    return Promise.all([1, 2, 3, 4].map((n) => merger.submit([n]).catch(() => 'failed')));
  }
  expect(await outcomes('SKUA_STORE_FAILED')).toEqual([[1], [2], 'failed', [4]]);
  expect(await outcomes('SKUA_STORE_UNAVAILABLE')).toEqual(Array(4).fill('failed'));
});

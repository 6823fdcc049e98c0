import { expect, onTestFinished, test } from 'vitest';
import { until, upTo } from '../pool/fixtures/harness.js';
import { type Timer, Timers } from './timers.js';

test('timers fire once each, never early and in the order that they are due, less those cancelled', async () => {
  const timers = new Timers();
  onTestFinished(() => timers.clear());
  const fired: Timer[] = [];
  const all = upTo(5000).map((index) => {
    const timer = timers.after((index * 7919) % 40, () => {
      if (performance.now() >= timer.at) fired.push(timer);
    }) as Timer;
    return timer;
  });
  const kept = all.filter((_, index) => index % 3 !== 0).sort((a, b) => a.at - b.at);
  for (const _ of upTo(2)) for (let index = 0; index < all.length; index += 3) timers.cancel(all[index]);
  await until(() => kept.every(({ index }) => index < 0));
  expect(fired.map(({ serial }) => serial)).toEqual(kept.map(({ serial }) => serial));
});

import { expect, test } from 'vitest';
import { smallDimensions } from '../fixtures/group.js';
import { Gauges } from './gauges.js';
import { createMemory } from './layout.js';

/** A worker's gauges, the coordinator's view of them, and those of its neighbour. */
function openGauges() {
  const memory = createMemory(smallDimensions());
  return { worker: new Gauges(memory, 1), seen: new Gauges(memory, 1), other: new Gauges(memory, 0) };
}

const figuresOf = (gauges: Gauges) => [gauges.steals(), gauges.taskMs(), gauges.busyMs(1000)];

test('the coordinator reads each worker’s own figures, until it resets them for the next thread', () => {
  const { worker, seen, other } = openGauges();
  worker.countSteal();
  worker.countSteal();
  worker.setTaskMs(0.25);
  worker.becomeBusy(100);
  worker.becomeIdle(130);
  expect([figuresOf(seen), figuresOf(other)]).toEqual([
    [2, 0.25, 30],
    [0, 0, 0],
  ]);
  seen.reset();
  expect(figuresOf(seen)).toEqual([0, 0, 0]);
});

test('busy time includes the spell that is under way', () => {
  const { worker, seen } = openGauges();
  worker.becomeBusy(100);
  worker.becomeIdle(130);
  worker.becomeBusy(200);
  expect([seen.busyMs(200), seen.busyMs(205)]).toEqual([30, 35]);
});

test('the length of a task stops at a second, so that it fits its word', () => {
  const { worker, seen } = openGauges();
  worker.setTaskMs(60_000);
  expect(seen.taskMs()).toBe(1000);
});

import { expect, test } from 'vitest';
import type { HandleMessage } from '../../codec/port-messages.js';
import type { Timers } from '../../platform/timers.js';
import { type HandleEntry, HandleTable } from './handle-table.js';

function openTable() {
  const due: (() => void)[] = [];
  const told: HandleMessage[] = [];
  const timers = { after: (_: number, fire: () => void) => void due.push(fire) } as unknown as Timers;
  const sweep = (): void => {
    for (const fire of due.splice(0)) fire();
  };
  return { table: new HandleTable(timers, (message) => told.push(message)), told, sweep };
}

const newBuffers = (count: number) => Array.from({ length: count }, () => new SharedArrayBuffer(8));

test('past 32 new buffers between two sweeps, one gets a handle only when it comes again', () => {
  const { table, sweep } = openTable();
  const hasHandle = (buffer: SharedArrayBuffer): boolean => table.ofBuffer(buffer) !== undefined;
  const [late, later] = newBuffers(2);
  expect(newBuffers(32).every(hasHandle)).toBe(true);
  expect([late, late].map(hasHandle)).toEqual([false, true]);
  sweep();
  expect(hasHandle(later)).toBe(true);
});

test('threads hear of a handle once, and forget it at the first sweep that finds it unused', () => {
  const { table, told, sweep } = openTable();
  const [buffer] = newBuffers(1);
  const entries = [table.ofBuffer(buffer) as HandleEntry];
  table.retain(entries);
  table.release(entries);
  table.retain(entries);
  sweep();
  expect([told, table.announcements()]).toEqual(Array(2).fill([{ type: 'handle', id: 0, content: buffer }]));
  table.release(entries);
  sweep();
  expect([told.slice(1), table.announcements()]).toEqual([[{ type: 'forget', ids: [0] }], []]);
});

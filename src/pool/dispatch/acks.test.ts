import { expect, test, vi } from 'vitest';
import { BYTES } from '../../protocol/memory/format.js';
import { transition } from '../items/callbacks.js';
import { Observers } from '../items/observers.js';
import { Acks } from './acks.js';

test('a plain result that the main thread cannot decode is the error of its item', () => {
  const error = new RangeError('Array buffer allocation failed');
  const decode = (): never => {
    throw error;
  };
  const items = { fail: vi.fn(), succeed: vi.fn() };
  const supervisor = { inArea: () => ({ decoder: { decode } }) };
  const acks = new Acks({ items, supervisor, observers: new Observers(), dispatcher: { group: {} } } as never);
  const item = { slot: 0, extras: { isShared: true } };
  transition(() => acks.accept(item as never, { slot: 0, format: BYTES, bytesOffset: () => 0 } as never, 0));
  expect([items.fail.mock.calls, items.succeed.mock.calls]).toEqual([[[item, error]], []]);
});

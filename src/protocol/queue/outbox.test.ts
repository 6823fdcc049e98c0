import { expect, test } from 'vitest';
import { smallDimensions } from '../fixtures/group.js';
import { NO_ROOM } from '../memory/arena.js';
import { BYTES, kindOf } from '../memory/format.js';
import { createMemory } from '../memory/layout.js';
import { OutboxReader, OutboxWriter } from './outbox.js';

function openOutbox() {
  const memory = createMemory(smallDimensions());
  const writer = new OutboxWriter(memory, 0);
  const reader = new OutboxReader(memory, 0);
  const send = (size) => {
    const offset = writer.reserve(size);
    if (offset !== NO_ROOM) writer.push(0, BYTES, undefined);
    return offset === NO_ROOM ? NO_ROOM : offset - memory.layout.areas[0].outboxBytes;
  };
  const readAll = () => {
    while (reader.unread() > 0) reader.next();
    reader.freeBytes();
  };
  return { memory, writer, reader, send, readAll };
}

test.each([undefined, null, true, false, 0, -0, -1, 2 ** 31 - 1, 2 ** 31, 0.1, Number.NaN, -Infinity])(
  'carries %s in the ack itself',
  (value) => {
    const { writer, reader } = openOutbox();
    writer.push(5, kindOf(value), value);
    expect(reader.unread()).toBe(1);
    reader.next();
    expect(reader.slot).toBe(5);
    expect(reader.inlineValue()).toBe(value);
  },
);

test('refuses bytes that do not fit, until the coordinator has read and freed them', () => {
  const { send, readAll } = openOutbox();
  expect([send(65), send(33), send(24), send(1)]).toEqual([NO_ROOM, 0, 40, NO_ROOM]);
  readAll();
  expect(send(1)).toBe(0);
});

test('never splits a result at the end of its bytes, and when empty takes one of full size from any position', () => {
  const { send, readAll } = openOutbox();
  send(40);
  readAll();
  expect([send(8), send(24), send(24)]).toEqual([40, 0, NO_ROOM]);
  readAll();
  expect([send(64), send(8)]).toEqual([0, NO_ROOM]);
});

test('a successor gets back the bytes that a dead thread had reserved', () => {
  const { memory, writer } = openOutbox();
  writer.reserve(64);
  expect(new OutboxWriter(memory, 0).reserve(64)).not.toBe(NO_ROOM);
});

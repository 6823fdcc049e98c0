import { expect, test, vi } from 'vitest';
import { NO_ROOM } from '../memory/arena.js';
import { clearPipe, PIPE_BYTES, PipeReader, PipeWriter } from './pipe.js';

const START = 64;
const CAPACITY = 2 ** 17;

function openPipe(buffer = new SharedArrayBuffer(START + PIPE_BYTES)) {
  const bytes = Buffer.from(buffer);
  const [writer, reader] = [new PipeWriter(buffer, START), new PipeReader(buffer, START)];
  const write = (size: number, mark = 1): boolean => {
    const offset = writer.reserve(size);
    if (offset === NO_ROOM) return false;
    bytes.fill(mark, offset, offset + size);
    writer.publish();
    return true;
  };
  const read = (size: number): Buffer | undefined => {
    reader.look();
    const offset = reader.next();
    return offset === NO_ROOM ? undefined : bytes.subarray(offset, offset + size);
  };
  return { buffer, writer, reader, write, read };
}

test('records arrive whole and in order, many times round the ring', () => {
  const { reader, write, read } = openPipe();
  const sizeOf = (record: number): number => 1 + ((record * 7919) % 30_000);
  for (let written = 0, done = 0; done < 200; done++) {
    while (write(sizeOf(written), written)) written++;
    expect(written - done).toBeGreaterThanOrEqual(3);
    expect(read(sizeOf(done))?.equals(Buffer.alloc(sizeOf(done), done))).toBe(true);
    reader.release();
  }
});

test('the ring fills to its last byte, and has room again only once a record is released', () => {
  const { reader, write, read } = openPipe();
  // Each record has 8 bytes before it.
  for (let record = 0; record < 8; record++) expect(write(CAPACITY / 8 - 8)).toBe(true);
  read(0);
  expect(write(0)).toBe(false);
  reader.release();
  expect([write(CAPACITY / 8 - 7), write(CAPACITY / 8 - 8)]).toEqual([false, true]);
});

test('a record of more than a quarter of the ring is refused, and one that is not published is not seen', () => {
  const { writer, reader, read } = openPipe();
  expect(writer.reserve(CAPACITY / 4 + 1)).toBe(NO_ROOM);
  expect(writer.reserve(CAPACITY / 4)).not.toBe(NO_ROOM);
  expect([reader.hasNews(), read(0)]).toEqual([false, undefined]);
});

test('spills are counted on both sides, and a writer waits only while some are unread', () => {
  const { writer, reader } = openPipe();
  const wait = vi.fn();
  writer.publishSpill();
  writer.publishSpill();
  reader.countSpill();
  expect([reader.look(), reader.hasNews(), writer.unreadSpills()]).toEqual([1, true, 1]);
  writer.waitForReader(wait, 5);
  reader.countSpill();
  writer.waitForReader(wait, 5);
  expect([wait.mock.calls.length, reader.hasNews(), writer.unreadSpills()]).toEqual([1, false, 0]);
});

test('a reader that sleeps needs one message, and one that has news neither sleeps nor blocks', () => {
  const { writer, reader, write } = openPipe();
  const wait = vi.fn();
  expect([reader.tryToSleep(), writer.wakeReader(), writer.wakeReader()]).toEqual([true, true, false]);
  write(8);
  expect(reader.tryToSleep()).toBe(false);
  reader.block(wait, 5);
  expect([wait.mock.calls.length, writer.wakeReader()]).toEqual([0, false]);
});

test('a side that blocks is notified', async () => {
  const { writer, reader } = openPipe();
  const waits: unknown[] = [];
  const waitWhile = (act: () => void) => (words: Int32Array, index: number, value: number) => {
    waits.push(Atomics.waitAsync(words, index, value).value);
    act();
  };
  reader.block(
    waitWhile(() => expect(writer.wakeReader()).toBe(false)),
    5,
  );
  writer.publishSpill();
  writer.waitForReader(
    waitWhile(() => reader.countSpill()),
    5,
  );
  expect(await Promise.all(waits)).toEqual(['ok', 'ok']);
});

test('a pipe that has been cleared is empty for the next thread', () => {
  const { buffer, writer, write } = openPipe();
  write(8);
  writer.publishSpill();
  clearPipe(buffer, START);
  expect(openPipe(buffer).reader.hasNews()).toBe(false);
});

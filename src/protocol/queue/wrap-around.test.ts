import { describe, expect, test } from 'vitest';
import { Group, smallDimensions } from '../fixtures/group.js';
import { NO_OFFER } from '../fork/offers.js';
import { NO_ROOM } from '../memory/arena.js';
import { BYTES, INTEGER } from '../memory/format.js';
import { Gauges } from '../memory/gauges.js';
import { createMemory, FIRST_OWN_LANE, HIGH_LANE, NORMAL_LANE, STOLEN } from '../memory/layout.js';
import {
  areaOfOwner,
  cellOfOwner,
  MAX_CELLS,
  MAX_GENERATION_BITS,
  makeOwner,
  slotOfHint,
  WATCHED,
} from '../memory/slot.js';
import { NOTHING } from './claimant.js';
import { OutboxReader, OutboxWriter } from './outbox.js';

const ALL = Number.POSITIVE_INFINITY;
const DAY_MS = 86_400_000;
const range = (length) => Array.from({ length }, (_, index) => index);

// A 32-bit counter wraps at the first if it is read as signed, and at the second if as unsigned.
describe.each([2 ** 31 - 8, -8])('counters that start at %d', (counterStart) => {
  test.each([NORMAL_LANE, HIGH_LANE, FIRST_OWN_LANE])('lane %d stays in order, and its claims are counted', (lane) => {
    const group = new Group({ counterStart, threads: 1 });
    const [worker] = group.workers;
    worker.batchLimit = 3;
    for (const round of range(10)) {
      for (const index of range(5)) group.submit(round * 5 + index, lane);
      for (const _ of range(5)) worker.ack(worker.claim(0, false), 0, INTEGER, 0);
      expect([group.slotTable.unreadAcks(0), group.slotTable.openClaims(0), worker.hasWork(false)]).toEqual([
        5,
        5,
        false,
      ]);
      group.slotTable.drain(0, ALL);
      expect([group.slotTable.unreadAcks(0), group.slotTable.openClaims(0)]).toEqual([0, 0]);
    }
    expect(group.accepted).toEqual(range(50));
  });

  test('deques are stolen from, and inherited by a successor', () => {
    const group = new Group({ counterStart, threads: 1, areas: 2 });
    group.workers.push(group.start(1, 0));
    for (const round of range(10)) {
      for (const index of range(5)) group.submit(round * 5 + index);
      group.workers[0].batchLimit = 5;
      group.runOne(0);
      group.runOne(1);
      group.runOne(1);
      group.slotTable.reclaim(0, () => {});
      group.workers[0] = group.start(0, 0);
      group.runAll(0);
    }
    expect(group.accepted).toEqual(range(50));
  });

  test('a full ring is compacted', () => {
    const group = new Group({ counterStart, threads: 1 });
    for (const item of range(6)) {
      group.submit(item);
      for (const _ of range(3)) group.slotTable.withdraw(group.submit(-1));
    }
    expect(group.runAll(0).toSorted()).toEqual(range(6));
  });

  test('outbox bytes are never handed out twice, nor lost', () => {
    const memory = createMemory(smallDimensions({ counterStart }));
    const [writer, reader] = [new OutboxWriter(memory, 0), new OutboxReader(memory, 0)];
    const bytes = new Uint8Array(memory.layout.bytes);
    for (const size of [8, 24, 16, 64, 5, 40, 8]) {
      let sent = 0;
      for (let offset = writer.reserve(size); offset !== NO_ROOM; offset = writer.reserve(size)) {
        bytes.fill(++sent, offset, offset + size);
        writer.push(0, BYTES, undefined);
      }
      expect(sent).toBeGreaterThanOrEqual(Math.max(1, Math.floor(64 / Math.max(8, size)) - 1));
      for (const index of range(sent)) {
        reader.next();
        const result = bytes.subarray(reader.bytesOffset(), reader.bytesOffset() + size);
        expect([...result]).toEqual(range(size).fill(index + 1));
      }
      reader.freeBytes();
    }
  });

  test('every signal changes the count, and leases follow their slots', () => {
    const group = new Group({ counterStart, normalLane: { slots: 1, ringCapacity: 2, arenaBytes: 8 } });
    const [worker] = group.workers;
    const counts = new Set([worker.cells.signalCount()]);
    for (const item of range(20)) {
      const slot = group.submit(item, NORMAL_LANE, WATCHED);
      const hint = worker.claim(0, false);
      expect(group.slotTable.leases(0)).toMatchObject([{ item }]);
      group.slotTable.fence(slot);
      counts.add(worker.cells.signalCount());
      worker.ack(hint, 0, INTEGER, 0);
      group.slotTable.drain(0, ALL);
    }
    expect([counts.size, group.slotTable.openClaims(0), group.dropped]).toEqual([21, 0, range(20)]);
  });

  test('the oldest offer is found across the wrap of the order of forks', () => {
    const { offers } = new Group();
    const tickets = [counterStart + 9, counterStart + 6].map((order) => {
      const ticket = offers.reserve(0);
      offers.publish(ticket, BYTES, order, 1, NO_OFFER);
      return ticket;
    });
    expect(offers.find(1, () => true)).toBe(tickets[1]);
  });
});

describe.each([2, MAX_GENERATION_BITS])('a generation of %d bits', (generationBits) => {
  test.each([-1, 0, 1])('a hint that has stalled for a whole wrap and %d more runs the item once', (extra) => {
    const normalLane = { slots: 2, ringCapacity: 4, arenaBytes: 16 };
    const group = new Group({ generationBits, threads: 1, areas: 2, normalLane });
    const [stalled] = group.workers;
    group.workers.push(group.start(1, 0));
    stalled.batchLimit = 2;
    group.submit(-1);
    const slot = group.submit(-2);
    stalled.claim(0, false);
    for (let reuse = 0; reuse < 2 ** generationBits + extra; reuse++) {
      group.slotTable.withdraw(slot);
      expect(group.submit(reuse)).toBe(slot);
    }
    const hint = stalled.claim(1, true);
    expect(group.itemOf(hint)).toBe(2 ** generationBits + extra - 1);
    expect([group.workers[1].claim(0, false), stalled.claim(0, true)]).toEqual([NOTHING, NOTHING]);
    stalled.ack(hint, 1, INTEGER, 0);
    group.slotTable.drain(0, ALL);
    expect(group.accepted).toEqual([2 ** generationBits + extra - 1]);
  });
});

test('an offer works in every use across the wrap of its serial', () => {
  const { offers } = new Group();
  let failures = 0;
  let previous = NO_OFFER;
  for (let use = 0; use < 2 ** 16 + 2; use++) {
    const ticket = offers.reserve(1);
    offers.publish(ticket, BYTES, 0, 1, NO_OFFER);
    const staleSteal = previous !== NO_OFFER && offers.steal(previous, 0);
    const found = offers.find(0, () => true) === ticket;
    if (ticket < 0 || staleSteal || !found || !offers.steal(ticket, 0) || !offers.finish(ticket, BYTES)) failures++;
    offers.release(ticket);
    previous = ticket;
  }
  expect(failures).toBe(0);
});

test('an owner holds the last cell of the last area', () => {
  const owner = makeOwner(1023, MAX_CELLS - 1);
  expect([areaOfOwner(owner), cellOfOwner(owner)]).toEqual([1023, MAX_CELLS - 1]);
});

test('the count of steals wraps, so that differences stay right', () => {
  const { memory } = new Group();
  const gauges = new Gauges(memory, 0);
  memory.words[memory.layout.areas[0].base + STOLEN] = 2 ** 31 - 1;
  const before = gauges.steals();
  gauges.countSteal();
  expect((gauges.steals() - before) | 0).toBe(1);
});

describe.each([
  ['2^31 microseconds', 2 ** 31 / 1000],
  ['2^32 microseconds', 2 ** 32 / 1000],
  ['2^31 milliseconds', 2 ** 31],
  ['25 days', 25 * DAY_MS],
  ['2^32 milliseconds', 2 ** 32],
  ['100 years', 36_525 * DAY_MS],
])('after %s of uptime', (_, uptime) => {
  test('stamps keep their microseconds', () => {
    const group = new Group();
    const { cells } = group.workers[0];
    group.now = uptime - 0.5;
    group.submit(1, NORMAL_LANE, WATCHED);
    const hint = group.workers[0].claim(0, false);
    cells.heartbeat(0, uptime + 0.5);
    cells.pulse(uptime + 1);
    const [{ startedAt, renewedAt }] = group.slotTable.leases(0);
    group.workers[1].cells.heartbeatAsThief(slotOfHint(hint), uptime + 2);
    const byGuest = group.slotTable.leases(0)[0].renewedAt;
    const errors = [startedAt + 0.5, renewedAt - 0.5, cells.lastPulse() - 1, byGuest - 2];
    for (const time of errors) expect(Math.abs(time - uptime)).toBeLessThan(0.002);
  });

  test('busy time adds up', () => {
    const gauges = new Gauges(new Group().memory, 0);
    gauges.becomeBusy(uptime - 1);
    expect(gauges.busyMs(uptime + 1)).toBeCloseTo(2, 2);
    gauges.becomeIdle(uptime + 2);
    expect(gauges.busyMs(uptime + 9)).toBeCloseTo(3, 2);
  });
});

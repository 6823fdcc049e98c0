import { describe, expect, test } from 'vitest';
import { Group } from '../fixtures/group.js';
import { NO_ROOM } from '../memory/arena.js';
import { FETCH, INTEGER } from '../memory/format.js';
import { FIRST_OWN_LANE, HIGH_LANE, NORMAL_LANE, SIDE_LANES } from '../memory/layout.js';
import { slotOfHint, WATCHED } from '../memory/slot.js';

const ALL = Number.POSITIVE_INFINITY;

describe('room', () => {
  test('a full lane takes nothing from another', () => {
    const group = new Group();
    for (let item = 0; item < 8; item++) expect(group.submit(item)).not.toBe(NO_ROOM);
    expect(group.submit(8)).toBe(NO_ROOM);
    expect(group.submit(8, HIGH_LANE)).not.toBe(NO_ROOM);
  });

  test('a refusal for want of bytes takes no slot and marks no lane', () => {
    const { slotTable, memory } = new Group();
    expect(slotTable.reserve(slotTable.lanes[HIGH_LANE], 65)).toBe(NO_ROOM);
    expect(slotTable.lanes[HIGH_LANE].occupied).toBe(0);
    expect(memory.words[SIDE_LANES]).toBe(0);
  });

  test('workers are sent to a side lane only while it holds items', () => {
    const group = new Group();
    const isMarked = () => group.memory.words[SIDE_LANES] !== 0;
    const slots = [HIGH_LANE, FIRST_OWN_LANE, FIRST_OWN_LANE, FIRST_OWN_LANE + 1].map((lane) => group.submit(1, lane));
    for (const slot of slots) {
      expect(isMarked()).toBe(true);
      group.slotTable.withdraw(slot);
    }
    expect(isMarked()).toBe(false);
  });

  test('hints that a worker has reserved still count as waiting', () => {
    const group = new Group({ threads: 1 });
    group.workers[0].batchLimit = 2;
    group.submit(1);
    group.submit(2);
    group.runOne(0);
    expect([group.slotTable.lanes[NORMAL_LANE].ring.isEmpty(), group.slotTable.hasSharedWork()]).toEqual([true, true]);
    group.runOne(0);
    expect(group.slotTable.hasSharedWork()).toBe(false);
  });

  test('any number of cancellations leaves the waiting items in order', () => {
    const group = new Group({ threads: 1 });
    group.submit(1);
    group.submit(2);
    for (let round = 0; round < 1000; round++) expect(group.slotTable.withdraw(group.submit(-1))).toBe(true);
    group.submit(3);
    expect(group.runAll(0)).toEqual([1, 2, 3]);
  });

  test('an outbox holds an ack, or a request for its payload, from every slot that its worker can reach', () => {
    const lane = { slots: 4, ringCapacity: 4, arenaBytes: 32 };
    const group = new Group({
      threads: 1,
      normalLane: { slots: 16, ringCapacity: 16, arenaBytes: 128 },
      sideLane: lane,
      ownLane: lane,
    });
    const [worker] = group.workers;
    const items = [];
    for (const { index, layout } of group.slotTable.lanes) {
      for (let count = 0; count < layout.slots; count++) group.submit(items.push(items.length) - 1, index);
    }
    for (const _ of items.slice(1)) worker.ack(worker.claim(0, false), 0, INTEGER, 0);
    const last = worker.claim(0, false);
    worker.outbox.push(slotOfHint(last), FETCH, undefined);
    group.slotTable.drain(0, ALL);
    worker.ack(last, 0, INTEGER, 0);
    group.slotTable.drain(0, ALL);
    expect(group.accepted.toSorted((a, b) => a - b)).toEqual(items);
    expect(group.fetched).toEqual([group.accepted.at(-1)]);
  });
});

describe('cancelling', () => {
  test('a claimed item cannot be withdrawn, and once fenced it holds its slot until its stale ack', () => {
    const group = new Group();
    const { slotTable, workers } = group;
    const slot = group.submit(1, NORMAL_LANE, WATCHED);
    const hint = workers[0].claim(0, false);
    expect(slotTable.withdraw(slot)).toBe(false);
    expect(slotTable.fence(slot)).toBe(true);
    expect(workers[0].cells.isSignalled(0)).toBe(true);
    expect([slotTable.lanes[NORMAL_LANE].occupied, slotTable.openClaims(0), slotTable.currentItems()]).toEqual([
      1,
      0,
      [],
    ]);
    workers[0].ack(hint, 0, INTEGER, 1);
    slotTable.drain(0, ALL);
    expect([group.accepted, group.dropped, slotTable.lanes[NORMAL_LANE].occupied]).toEqual([[], [1], 0]);
  });

  test.each([true, false])('either the attempt returns or its worker is doomed (returns first: %s)', (returnsFirst) => {
    const group = new Group();
    const [worker] = group.workers;
    const slot = group.submit(1, NORMAL_LANE, WATCHED);
    const hint = worker.claim(0, false);
    group.slotTable.fence(slot);
    if (returnsFirst) worker.ack(hint, 0, INTEGER, 1);
    expect(group.slotTable.doom(slot)).toBe(!returnsFirst);
    if (!returnsFirst) worker.ack(hint, 0, INTEGER, 1);
    expect(worker.doomed).toBe(!returnsFirst);
  });
});

describe('leases', () => {
  test('show the claim and the last heartbeat, and end with the ack', () => {
    const group = new Group();
    const [worker] = group.workers;
    const slot = group.submit(1, NORMAL_LANE, WATCHED);
    group.now = 10;
    const hint = worker.claim(1, false);
    expect(group.slotTable.leases(0)).toEqual([{ item: 1, slot, cell: 1, startedAt: 10, renewedAt: 10 }]);
    worker.cells.heartbeat(1, 25);
    expect(group.slotTable.leases(0)).toEqual([{ item: 1, slot, cell: 1, startedAt: 10, renewedAt: 25 }]);
    worker.ack(hint, 1, INTEGER, 1);
    expect(group.slotTable.leases(0)).toEqual([]);
  });

  test('an earlier attempt’s heartbeat does not age the next on the same cell', () => {
    const group = new Group();
    group.workers[0].cells.heartbeat(0, 5);
    group.submit(1, NORMAL_LANE, WATCHED);
    group.now = 50;
    group.workers[0].claim(0, false);
    expect(group.slotTable.leases(0)).toMatchObject([{ renewedAt: 50 }]);
  });
});

test('after an exit, what was acked settles, what was claimed comes back, and what was only reserved is stolen', () => {
  const group = new Group({ threads: 1, areas: 2 });
  const [worker] = group.workers;
  worker.batchLimit = 4;
  for (const item of [1, 2, 3, 4]) group.submit(item);
  worker.ack(worker.claim(0, false), 0, INTEGER, 1);
  worker.claim(1, false);
  const seen = [];
  const claims = group.slotTable.reclaim(0, ({ item }) => seen.push(item));
  expect(claims).toMatchObject([{ item: 2, cell: 1, fenced: false }]);
  expect([group.accepted, seen, group.slotTable.openClaims(0)]).toEqual([[1], [2], 0]);
  expect(group.slotTable.hasSharedWork()).toBe(true);
  group.workers.push(group.start(1, 0));
  expect(group.runAll(1)).toEqual([3, 4]);
  expect(group.slotTable.lanes[NORMAL_LANE].arena.freeBytes()).toBe(64);
});

test('a stolen child’s late heartbeat takes no lease back in time, and renews no later one on that cell', () => {
  const group = new Group();
  const [owner, thief] = group.workers;
  const renewals = () => group.slotTable.leases(0).map(({ renewedAt }) => renewedAt);
  const root = group.submit(1, NORMAL_LANE, WATCHED);
  const hint = owner.claim(0, false);
  thief.cells.heartbeatAsThief(root, 9);
  thief.cells.heartbeatAsThief(root, 5);
  owner.cells.heartbeat(0, 7);
  expect(renewals()).toEqual([9]);
  owner.ack(hint, 0, INTEGER, 1);
  group.now = 10;
  group.submit(2, NORMAL_LANE, WATCHED);
  owner.claim(0, false);
  thief.cells.heartbeatAsThief(root, 20);
  expect(renewals()).toEqual([10]);
});

test('work is shared while an item waits that any worker may run, whatever hints are left over', () => {
  const group = new Group();
  group.slotTable.withdraw(group.submit(1, HIGH_LANE));
  group.submit(2, FIRST_OWN_LANE);
  expect(group.slotTable.hasSharedWork()).toBe(false);
  group.submit(3);
  expect(group.slotTable.hasSharedWork()).toBe(true);
});

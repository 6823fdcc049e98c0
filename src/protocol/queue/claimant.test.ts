import { describe, expect, test } from 'vitest';
import { Group } from '../fixtures/group.js';
import { NO_OFFER } from '../fork/offers.js';
import { INTEGER } from '../memory/format.js';
import { FIRST_OWN_LANE, HIGH_LANE, LOW_LANE, NORMAL_LANE, REDELIVERY_LANE } from '../memory/layout.js';
import { ALONE } from '../memory/slot.js';
import { ASLEEP, DOZING } from '../sleep/doorbell.js';
import { PARKED, RUNNING, SEARCHING, WAITING, WOKEN } from '../sleep/parking.js';
import { NOTHING } from './claimant.js';

describe('claiming', () => {
  test('one thread starts items in the order of their submission', () => {
    const group = new Group({ threads: 1 });
    group.workers[0].batchLimit = 3;
    for (let item = 0; item < 8; item++) group.submit(item);
    expect(group.runAll(0)).toEqual([0, 1, 2, 3, 4, 5, 6, 7]);
  });

  test('a worker reserves its fair share, and an idle one steals the older half of it', () => {
    const group = new Group();
    group.workers[0].batchLimit = 8;
    for (let item = 0; item < 8; item++) group.submit(item);
    expect(group.itemOf(group.workers[0].claim(0, false))).toBe(0);
    expect([4, 5, 6, 7].map(() => group.runOne(1))).toEqual([4, 5, 6, 7]);
    expect(group.workers[1].claimWasStolen).toBe(false);
    expect(group.runOne(1)).toBe(1);
    expect(group.workers[1].claimWasStolen).toBe(true);
    expect(group.runOne(0)).toBe(3);
  });

  test('a thief finds the item behind withdrawn ones', () => {
    const group = new Group({ threads: 1, areas: 2 });
    group.workers.push(group.start(1, 0));
    group.workers[0].batchLimit = 4;
    const slots = [0, 1, 2, 3].map((item) => group.submit(item));
    group.workers[0].claim(0, false);
    group.slotTable.withdraw(slots[1]);
    group.slotTable.withdraw(slots[2]);
    expect(group.runAll(1)).toEqual([3]);
  });

  test('an own lane is served by its worker alone, in whichever area', () => {
    const group = new Group();
    group.submit(7, FIRST_OWN_LANE + 1);
    expect(group.runOne(0)).toBeUndefined();
    expect(group.workers[0].hasWork(false)).toBe(false);
    group.workers.push(group.start(2, 1));
    expect(group.runOne(2)).toBe(7);
  });

  test('a suspect waits for a worker with nothing in flight', () => {
    const group = new Group();
    const [worker] = group.workers;
    group.submit(1, REDELIVERY_LANE, ALONE);
    expect(worker.hasWork(true)).toBe(false);
    expect(worker.claim(1, true)).toBe(NOTHING);
    expect(worker.suspectWaits).toBe(true);
    expect(group.itemOf(worker.claim(0, false))).toBe(1);
  });
});

describe('urgency', () => {
  const LANES = [REDELIVERY_LANE, HIGH_LANE, FIRST_OWN_LANE, NORMAL_LANE, LOW_LANE];

  test('redeliveries come first and the low lane last', () => {
    const group = new Group();
    for (const lane of [LOW_LANE, NORMAL_LANE, HIGH_LANE, REDELIVERY_LANE]) group.submit(lane, lane);
    expect(group.runAll(0)).toEqual([REDELIVERY_LANE, HIGH_LANE, NORMAL_LANE, LOW_LANE]);
  });

  test('a lane that has had its turn waits as long for the next', () => {
    const group = new Group();
    for (const lane of [HIGH_LANE, NORMAL_LANE]) group.submit(lane, lane);
    const turns = Array.from({ length: 60 }, (_, turn) => {
      const lane = group.runOne(0) as number;
      group.submit(lane, lane);
      return lane === NORMAL_LANE ? [turn] : [];
    });
    expect(turns.flat()).toEqual([17, 35, 53]);
  });

  const mixes = Array.from({ length: 31 }, (_, bits) => [LANES.filter((_, rank) => ((bits + 1) >> rank) & 1)]);
  test.each(mixes)('no lane starves while lanes %j are never empty', (lanes) => {
    const group = new Group();
    const lastServed = new Map(lanes.map((lane) => [lane, 0]));
    for (const lane of lanes) group.submit(lane, lane);
    let longestWait = 0;
    for (let turn = 1; turn <= 500; turn++) {
      const lane = group.runOne(0);
      group.submit(lane, lane);
      lastServed.set(lane, turn);
      longestWait = Math.max(longestWait, turn - Math.min(...lastServed.values()));
    }
    expect(longestWait).toBeLessThanOrEqual(40);
  });
});

describe('parking', () => {
  const states = (group) => [0, 1].map((area) => group.slotTable.parking.stateOf(area));

  test('a worker may not park beside work, or once it is retired', () => {
    const group = new Group();
    expect(group.workers[0].park(false)).toBe(true);
    group.slotTable.retire(0);
    expect(states(group)[0]).toBe(WOKEN);
    expect(group.workers[0].park(false)).toBe(false);
    group.submit(1);
    expect(group.workers[1].park(false)).toBe(false);
  });

  test('the spent hints of a side lane that holds no items keep no worker awake', () => {
    const group = new Group();
    group.slotTable.withdraw(group.submit(1, HIGH_LANE));
    group.submit(2, FIRST_OWN_LANE + 1);
    expect(group.workers[0].park(false)).toBe(true);
  });

  test('one item wakes one worker', () => {
    const group = new Group();
    for (const worker of group.workers) worker.park(false);
    group.submit(1);
    expect(states(group)).toEqual([WOKEN, PARKED]);
  });

  test('work is left to a searching worker, which passes on what it does not take', () => {
    const group = new Group();
    group.workers[0].startSearching(SEARCHING);
    group.workers[1].park(false);
    group.submit(1);
    group.submit(2);
    expect(states(group)).toEqual([SEARCHING, PARKED]);
    group.workers[0].claim(0, false);
    expect(states(group)).toEqual([RUNNING, WOKEN]);
  });

  test('a searching worker passes on a forked child too', () => {
    const group = new Group({ threads: 3 });
    group.workers[0].startSearching(SEARCHING);
    group.offers.publish(group.offers.reserve(2), INTEGER, 0, 1, NO_OFFER);
    group.workers[1].park(false);
    group.workers[0].stopSearching(false);
    expect(states(group)).toEqual([RUNNING, WOKEN]);
  });

  test('a forked child wakes a worker that waits for its own, and may help with it', () => {
    const group = new Group();
    group.slotTable.parking.announce(1, WAITING);
    group.offers.publish(group.offers.reserve(0), INTEGER, 0, 1, NO_OFFER);
    expect(states(group)[1]).toBe(WOKEN);
  });

  test('workers are counted by their state', () => {
    const { workers, slotTable } = new Group({ threads: 3 });
    workers[0].startSearching(SEARCHING);
    for (const worker of workers.slice(1)) worker.park(false);
    expect([SEARCHING, PARKED, WAITING].map((state) => slotTable.parking.count(state))).toEqual([1, 2, 0]);
  });

  test('publishers look for sleepers only once a worker has parked', () => {
    const { workers, slotTable } = new Group();
    workers[0].startSearching(SEARCHING);
    workers[0].stopSearching(false);
    expect(slotTable.parking.maybeSleepers()).toBe(false);
    workers[0].park(false);
    expect(slotTable.parking.maybeSleepers()).toBe(true);
  });

  test('a suspect wakes every worker, since a busy one cannot take it', () => {
    const group = new Group();
    group.workers[0].park(true);
    group.workers[1].park(false);
    group.submit(1, REDELIVERY_LANE, ALONE);
    expect(states(group)).toEqual([WOKEN, WOKEN]);
  });
});

describe('the doorbell', () => {
  test.each([
    { state: ASLEEP, byAck: true, byParking: false },
    { state: DOZING, byAck: false, byParking: true },
  ])('in state $state is rung by an ack: $byAck, by parking: $byParking', ({ state, byAck, byParking }) => {
    const group = new Group();
    const rings = (action) => {
      group.doorbell.announce(state);
      action();
      return group.doorbell.words[0] !== state;
    };
    const [worker] = group.workers;
    group.submit(1);
    expect(rings(() => worker.ack(worker.claim(0, false), 0, INTEGER, 1))).toBe(byAck);
    expect(rings(() => worker.park(false))).toBe(byParking);
    expect(rings(() => group.doorbell.ringUrgently())).toBe(true);
  });
});

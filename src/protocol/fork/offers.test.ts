import { expect, test } from 'vitest';
import { Group } from '../fixtures/group.js';
import { BYTES, THROWN } from '../memory/format.js';
import { DONE, EMPTY, NO_OFFER, RETURNED, STOLEN_ASYNC } from './offers.js';

const any = () => true;

function openOffers() {
  const { offers } = new Group({ threads: 3 });
  const offer = (area, { order = 0, parent = NO_OFFER } = {}) => {
    const ticket = offers.reserve(area);
    offers.publish(ticket, BYTES, order, 42, parent);
    return ticket;
  };
  return { offers, offer };
}

test('a child goes to its owner or to one thief, never to both', () => {
  const { offers, offer } = openOffers();
  const [kept, stolen] = [offer(0), offer(0)];
  expect(offers.reserve(0)).toBe(NO_OFFER);
  expect([offers.takeBack(kept), offers.steal(kept, 1)]).toEqual([true, false]);
  expect([offers.steal(stolen, 1), offers.steal(stolen, 2), offers.takeBack(stolen)]).toEqual([true, false, false]);
});

test('thieves find the oldest child, and never their own', () => {
  const { offers, offer } = openOffers();
  offer(0, { order: 9 });
  const oldest = offer(0, { order: 3 });
  expect([offers.find(1, any), offers.find(0, any)]).toEqual([oldest, NO_OFFER]);
});

test('the owner reads the outcome that the thief leaves', () => {
  const { offers, offer } = openOffers();
  const ticket = offer(0);
  offers.steal(ticket, 1);
  offers.markAsync(ticket, 1);
  expect([offers.rootOf(ticket), offers.phaseOf(ticket)]).toEqual([42, STOLEN_ASYNC]);
  expect(offers.finish(ticket, BYTES | THROWN)).toBe(true);
  expect([offers.phaseOf(ticket), offers.formatOf(ticket)]).toEqual([DONE, BYTES | THROWN]);
  offers.release(ticket);
  expect([offers.phaseOf(ticket), offers.anyListed()]).toEqual([EMPTY, false]);
});

test('a lineage runs through stolen children, and ends where an offer has been reused', () => {
  const { offers, offer } = openOffers();
  const child = offer(0);
  const grandchild = offer(1, { parent: child });
  const greatGrandchild = offer(2, { parent: grandchild });
  expect(offers.descendsFrom(greatGrandchild, child)).toBe(true);
  expect(offers.descendsFrom(offer(2), child)).toBe(false);
  offers.takeBack(grandchild);
  offer(1, { parent: child });
  expect(offers.descendsFrom(greatGrandchild, child)).toBe(false);
});

test('a dead thief’s child goes back to its owner', () => {
  const { offers, offer } = openOffers();
  const ticket = offer(0);
  offers.steal(ticket, 1);
  expect(offers.reclaim(1)).toEqual([]);
  expect([offers.phaseOf(ticket), offers.takeBack(ticket)]).toEqual([RETURNED, true]);
});

test('a dead owner’s stolen child is an orphan, whose offer is held until its doomed thief has exited', () => {
  const { offers, offer } = openOffers();
  const [orphan, unstolen] = [offer(0), offer(0)];
  offers.steal(orphan, 2);
  expect(offers.reclaim(0)).toEqual([orphan]);
  expect(offers.steal(unstolen, 1)).toBe(false);
  expect([offers.doom(orphan), offers.finish(orphan, BYTES)]).toEqual([2, false]);
  expect(offers.phaseOf(orphan)).not.toBe(EMPTY);
  offers.reclaim(2);
  expect(offers.phaseOf(orphan)).toBe(EMPTY);
});

test('a stuck thief’s child goes back to its owner, and its offer is held until that thief has exited', () => {
  const { offers, offer } = openOffers();
  const [takenBack, left] = [offer(0), offer(0)];
  for (const ticket of [takenBack, left]) offers.steal(ticket, 1);
  expect(offers.evict(1)).toEqual([]);
  expect([offers.takeBack(takenBack), offers.finish(left, BYTES), offers.reserve(0)]).toEqual([true, false, NO_OFFER]);
  offers.reclaim(1);
  expect([offers.phaseOf(takenBack), offers.phaseOf(left)]).toEqual([EMPTY, RETURNED]);
});

test('an orphan that finishes spares its thief', () => {
  const { offers, offer } = openOffers();
  const ticket = offer(0);
  offers.steal(ticket, 1);
  expect([offers.abandon(ticket), offers.finish(ticket, BYTES), offers.doom(ticket)]).toEqual([true, true, NO_OFFER]);
  expect(offers.phaseOf(ticket)).toBe(EMPTY);
});

test('a worker counts as a thief from its steal until it has finished, even if the owner has gone', () => {
  const { offers, offer } = openOffers();
  const thieves = () => [0, 1, 2].filter((area) => offers.isThief(area));
  offer(2);
  const ticket = offer(2);
  expect(thieves()).toEqual([]);
  offers.steal(ticket, 1);
  expect(thieves()).toEqual([1]);
  offers.abandon(ticket);
  expect(thieves()).toEqual([1]);
  offers.finish(ticket, BYTES);
  expect(thieves()).toEqual([]);
});

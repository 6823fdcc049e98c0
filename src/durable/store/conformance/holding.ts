// What holds a due message back: a pause, a limit, or the request itself.

import { describe, expect, it } from 'vitest';
import type { Claim, Limit, NewRun } from '../contract.js';
import {
  AWKWARD_TEXT,
  ack,
  add,
  bytes,
  claim,
  claimMany,
  claimOne,
  DIE,
  FLOWS,
  finish,
  HOUR,
  ids,
  instance,
  instanceWithStep,
  job,
  list,
  reopen,
  reported,
  step,
  store,
  TASKS,
} from './subject.js';

export function describeHolding(): void {
  const limited = (limit: Limit, fields: Partial<NewRun> = {}) => job({ limit, ...fields });
  const ONE: Limit = { key: AWKWARD_TEXT, concurrency: 1 };
  const TWO: Limit = { key: AWKWARD_TEXT, concurrency: 2 };

  describe('pausing', () => {
    it("keeps a task's jobs and steps waiting, across reopening, and no other work", async () => {
      const { child } = await instanceWithStep();
      expect([await reported('definitions', () => store.pause('task', true)), await store.pause('task', true)]).toEqual(
        [true, false],
      );
      const [held, other, flow] = await store.add([job(), job({ name: 'other' }), instance({ name: 'task' })]);
      await reopen();
      expect((await store.summary()).paused).toEqual(['task']);
      expect(ids(await claim({ ...TASKS, names: ['task', 'other'] }))).toEqual([other]);
      expect(ids(await claim({ ...FLOWS, names: ['task'] }))).toEqual([flow]);
      expect([await reported('work', () => store.pause('task', false)), await store.pause('task', false)]).toEqual([
        true,
        false,
      ]);
      expect(ids(await claimMany(2)).sort()).toEqual([child, held].sort());
      expect((await store.summary()).paused).toEqual([]);
    });
  });

  describe('a request', () => {
    it('passes over busy affinities, whose messages keep their place', async () => {
      const backlog = await store.add(Array.from({ length: 30 }, () => job({ affinity: AWKWARD_TEXT })));
      const others = await store.add([job({ affinity: 'free' }), job()]);
      const request = { ...TASKS, limit: 2, busyAffinities: [AWKWARD_TEXT] };
      expect(ids(await claim(request)).sort()).toEqual(others);
      expect(await claim(request)).toEqual([]);
      const later = await add(job());
      await reopen();
      const claimed = ids(await claimMany(33));
      expect(claimed.filter((id) => !others.includes(id))).toEqual([...backlog, later]);
    });

    it('can ask for urgent work alone', async () => {
      const [normal, urgent] = await store.add([job(), job({ priority: 1 })]);
      expect(ids(await claim({ ...TASKS, urgentOnly: true }))).toEqual([urgent]);
      expect(ids(await claim())).toEqual([normal]);
    });
  });

  describe('a limit', () => {
    it('bounds the claims that hold, over tasks and overlapping calls', async () => {
      await store.add(Array.from({ length: 8 }, (_, index) => limited(TWO, { name: index % 2 ? 'task' : 'other' })));
      const request = { ...TASKS, names: ['task', 'other'] };
      const claims = (await Promise.all([claim(request), claim(request), claim(request)])).flat();
      if (claims.length < 2) claims.push(...(await claimMany(2 - claims.length, request)));
      expect(claims.map((claimed) => claimed.limit)).toEqual([{ concurrency: 2 }, { concurrency: 2 }]);
      await ack(claims[0], { to: 'hold' });
      expect(await claim(request)).toEqual([]);
    });

    it.each<[string, (claimed: Claim) => Promise<unknown>]>([
      ['finishes', (claimed) => ack(claimed, finish('completed'))],
      ['dies', (claimed) => ack(claimed, DIE)],
      ['is put off', async (claimed) => ack(claimed, { to: 'requeue', at: (await store.now()) + HOUR })],
      ['is cancelled', (claimed) => store.cancel(claimed.id)],
    ])('lets the next in, and says so, when a run %s', async (_, end) => {
      const [, second] = await store.add([limited(ONE), limited(ONE), limited(ONE)]);
      const [first] = await claimMany(1);
      expect(await claim()).toEqual([]);
      await reported('work', () => end(first));
      expect(ids(await claimMany(1))).toEqual([second]);
    });

    it('does not count the claims of a store that has closed', async () => {
      await store.add([limited(ONE), limited(ONE)]);
      await claimMany(1);
      await reopen();
      expect(await claimMany(1)).toHaveLength(1);
      expect(await claim()).toEqual([]);
    });

    it('delays no other key, and no run without one', async () => {
      await store.add(Array.from({ length: 300 }, () => limited(ONE)));
      await claimOne();
      const others = await store.add([limited({ key: 'other', concurrency: 1 }), job()]);
      expect(ids(await claim({ ...TASKS, limit: 2 })).sort()).toEqual(others);
    });

    it('lets its runs through by priority, then by age', async () => {
      const [first, second] = await store.add([limited(ONE), limited(ONE)]);
      const claimed = [await claimOne()];
      expect(await claim()).toEqual([]);
      const [third, urgent] = await store.add([limited(ONE), limited(ONE, { priority: 1 })]);
      while (claimed.length < 4) {
        await ack(claimed[claimed.length - 1], finish('completed'));
        claimed.push(await claimOne());
      }
      expect(ids(claimed)).toEqual([first, urgent, second, third]);
    });

    it('spaces claims by its rate, across reopening, and says when to ask again', async () => {
      const slow = { key: 'slow', perSecond: 1 / 3600 };
      await store.add([limited(slow), limited(slow)]);
      const before = await store.now();
      await ack((await claimMany(1))[0], finish('completed'));
      await reopen();
      const { claims, retryAt } = await store.claim(TASKS);
      expect(claims).toEqual([]);
      expect(retryAt).toBeLessThan(before + 1.1 * HOUR);

      await store.add(Array.from({ length: 4 }, () => limited({ key: 'quick', perSecond: 20 })));
      const from = await store.now();
      expect(await claimMany(4)).toHaveLength(4);
      // Three intervals of 50 ms, less the 25 ms that a late claimer may make up.
      expect((await store.now()) - from).toBeGreaterThanOrEqual(125);
    });

    it('refuses other numbers, with the whole call, until its runs have finished', async () => {
      const conflict = { code: 'SKUA_LIMIT_CONFLICT' };
      await expect(store.add([limited(ONE), limited(TWO)])).rejects.toMatchObject(conflict);
      const first = await add(limited(ONE));
      await expect(store.add([job(), limited(TWO)])).rejects.toMatchObject(conflict);
      await expect(add(limited({ ...ONE, perSecond: 5 }))).rejects.toMatchObject(conflict);
      expect(await list({})).toEqual([first]);
      await store.cancel(first);
      await store.add([limited(TWO), limited(TWO), limited(TWO)]);
      expect(await claimMany(2)).toHaveLength(2);
    });

    it('gives the numbers in force to a step, and to a run that is revived', async () => {
      const dead = await add(limited(TWO));
      await ack(await claimOne(), DIE);
      await add(limited(ONE));
      await claimOne();
      await store.revive(dead, bytes('state'));
      const parent = await add(instance());
      const runs = [{ ...step(parent, 'a'), limit: TWO }];
      expect(await ack(await claimOne(FLOWS), { to: 'suspend', state: 'running' }, { runs })).toBe(true);
      expect(await claim()).toEqual([]);
    });
  });
}

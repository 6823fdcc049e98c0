// How a store hands out claims, and takes their acks.

import { describe, expect, it, vi } from 'vitest';
import type { Ack } from '../contract.js';
import {
  ack,
  add,
  bytes,
  claim,
  claimOne,
  FLOWS,
  finish,
  get,
  HOUR,
  ids,
  instance,
  job,
  list,
  log,
  PATIENCE,
  reopen,
  step,
  store,
  TASKS,
  text,
} from './subject.js';

export function describeClaiming(): void {
  describe('claiming', () => {
    it('goes by priority, then by age', async () => {
      const low = await add(job({ priority: -1 }));
      const [first, second] = [await add(job()), await add(job())];
      const high = await add(job({ priority: 1 }));
      const order = [await claimOne(), await claimOne(), await claimOne(), await claimOne()];
      expect(ids(order)).toEqual([high, first, second, low]);
      expect((await get(low))?.state).toBe('running');
    });

    it('takes only its own queue, names and group', async () => {
      const runs = [job(), job({ name: 'other' }), job({ group: 'gpu' }), instance({ name: 'task' })];
      await store.add(runs);
      expect(await claim({ ...TASKS, names: [] })).toEqual([]);
      expect(ids(await claim())).toEqual([runs[0].id]);
      expect(ids(await claim({ ...TASKS, group: 'gpu' }))).toEqual([runs[2].id]);
      expect(ids(await claim({ ...FLOWS, names: ['task'] }))).toEqual([runs[3].id]);
    });

    it('gives each message to one of many overlapping claims, within their limits', async () => {
      const added = await store.add(
        Array.from({ length: 60 }, (_, index) => job({ name: index % 2 ? 'task' : 'other' })),
      );
      const taken: string[] = [];
      await vi.waitFor(async () => {
        const request = { ...TASKS, names: ['task', 'other'], limit: 7 };
        const batches = await Promise.all(Array.from({ length: 10 }, () => claim(request)));
        taken.push(...batches.flatMap((batch) => (batch.length <= 7 ? ids(batch) : ['over the limit'])));
        expect(taken.length).toBeGreaterThanOrEqual(60);
      }, PATIENCE);
      expect(taken.sort()).toEqual(added);
    });

    it('claims an input that is larger than maxBytes', async () => {
      const id = await add(job());
      expect(ids(await claim({ ...TASKS, maxBytes: 1 }))).toEqual([id]);
    });

    it('holds a message back until it is due, and says when to ask again', async () => {
      const now = await store.now();
      await store.add([job({ delayMs: HOUR }), job({ runAt: now + HOUR, delayMs: 1 })]);
      const { claims, retryAt } = await store.claim(TASKS);
      expect(claims).toEqual([]);
      expect(retryAt).toBeLessThanOrEqual(now + HOUR);
      const soon = await add(job({ runAt: now + 100 }));
      expect((await claimOne()).id).toBe(soon);
      expect(await store.now()).toBeGreaterThanOrEqual(now + 100);
    });

    it('delivers again what a closed store had claimed, and fences the old claim', async () => {
      await store.add([job(), instance()]);
      const [oldJob, oldTurn] = [await claimOne(), await claimOne(FLOWS)];
      await ack(oldJob, { to: 'hold' }, { attemptState: bytes('held') });
      await reopen();
      const [newJob, newTurn] = [await claimOne(), await claimOne(FLOWS)];
      expect([newJob.lost, newTurn.lost, text(newJob.attemptState)]).toEqual([1, 1, 'held']);
      expect(await store.renew([oldJob, newJob, oldTurn, newTurn])).toEqual([false, true, false, true]);
      expect(await ack(oldJob, finish('completed'))).toBe(false);
      await ack(newJob, { to: 'requeue' });
      expect((await claimOne()).lost).toBe(0);
    });
  });

  describe('acking', () => {
    it('finishes a run once', async () => {
      const id = await add(job());
      const claimed = await claimOne();
      expect(await ack(claimed, finish('completed', 'first'), { count: ['done'] })).toBe(true);
      expect(await ack(claimed, finish('failed', 'second'), { count: ['done'] })).toBe(false);
      const run = await get(id);
      expect([run?.state, text(run?.outcome), typeof run?.finishedAt]).toEqual(['completed', 'first', 'number']);
      expect((await store.summary()).counters).toMatchObject([{ name: 'done', value: 1 }]);
      expect(await claim()).toEqual([]);
    });

    it('finishes a run without an outcome', async () => {
      const id = await add(job());
      await ack(await claimOne(), { to: 'finish', state: 'completed' });
      const run = await get(id);
      expect([run?.state, run?.outcome]).toEqual(['completed', undefined]);
    });

    it('keeps the claim on hold, and the attempt state unless it is replaced', async () => {
      const id = await add(job());
      const claimed = await claimOne();
      expect(await ack(claimed, { to: 'hold' }, { attemptState: bytes('one') })).toBe(true);
      expect(await claim()).toEqual([]);
      expect(await ack(claimed, { to: 'requeue' })).toBe(true);
      expect((await get(id))?.state).toBe('pending');
      const again = await claimOne();
      expect(text(again.attemptState)).toBe('one');
      expect(again.token).not.toBe(claimed.token);
      const acks: Ack[] = [claimed, again].map(({ token }) => ({
        id,
        token,
        next: { to: 'requeue', at: Date.now() + HOUR },
      }));
      expect(await store.ack(acks)).toEqual([false, true]);
      expect(await claim()).toEqual([]);
    });

    it('cancels a waiting or claimed job, and nothing else', async () => {
      const [running, waiting, flow] = await store.add([job(), job({ delayMs: HOUR }), instance()]);
      const claimed = await claimOne();
      expect([await store.cancel(running), await store.cancel(waiting)]).toEqual([true, true]);
      expect([await store.cancel(running), await store.cancel(flow)]).toEqual([false, false]);
      expect(await store.renew([claimed])).toEqual([false]);
      expect(await ack(claimed, finish('completed'))).toBe(false);
      expect(await list({ state: 'cancelled' })).toEqual([running, waiting]);
    });

    it('writes nothing of a refused ack', async () => {
      const [id, other] = await store.add([instance(), instance({ delayMs: HOUR })]);
      const old = await claimOne(FLOWS);
      await ack(old, { to: 'suspend', state: 'waiting' });
      const event = { type: 'x', ref: 'x' };
      const rest = {
        events: [event],
        runs: [step(id, 'x')],
        posts: [{ id: other, event }],
        count: ['x'],
        attemptState: bytes('x'),
      };
      expect(await ack(old, finish('completed'), rest)).toBe(false);
      expect([await log(id), await log(other), await claim(), (await store.summary()).counters]).toEqual([
        [],
        [],
        [],
        [],
      ]);
      expect((await get(id))?.attemptState).toBeUndefined();
    });
  });
}

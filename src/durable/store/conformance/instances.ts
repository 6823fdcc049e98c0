// How a store keeps workflow instances: their logs, their turns and their steps.

import { describe, expect, it, vi } from 'vitest';
import {
  AWKWARD_TEXT,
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
  instanceWithStep,
  job,
  log,
  PATIENCE,
  step,
  store,
} from './subject.js';

export function describeInstances(): void {
  describe('instances', () => {
    it('sleeps until it is posted to, and keeps its state when claimed', async () => {
      const id = await add(instance());
      await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting' }, { events: [{ type: 'own', ref: 'a' }] });
      expect(await claim(FLOWS)).toEqual([]);
      expect(await store.post(id, [{ type: 'signal', ref: AWKWARD_TEXT, data: bytes('yes') }])).toBe(true);
      await store.post(id, []);
      expect(ids(await claim(FLOWS))).toEqual([id]);
      expect((await get(id))?.state).toBe('waiting');
      expect(await log(id)).toEqual([
        ['own', 'a', undefined],
        ['signal', AWKWARD_TEXT, 'yes'],
      ]);
    });

    it('wakes at its time, or sooner when posted to', async () => {
      const id = await add(instance({ delayMs: HOUR }));
      await store.post(id, []);
      await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting', at: (await store.now()) + HOUR });
      expect(await claim(FLOWS)).toEqual([]);
      await store.post(id, []);
      const at = (await store.now()) + 50;
      await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting', at });
      await claimOne(FLOWS);
      expect(await store.now()).toBeGreaterThanOrEqual(at);
    });

    it('does not miss a post that comes during a turn, nor start a second turn', async () => {
      const id = await add(instance());
      const turn = await claimOne(FLOWS);
      await store.post(id, [{ type: 'signal', ref: 'a' }]);
      expect(await claim(FLOWS)).toEqual([]);
      await ack(turn, { to: 'hold' });
      await ack(turn, { to: 'suspend', state: 'waiting' });
      await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting' });
      expect(await claim(FLOWS)).toEqual([]);
    });

    it('numbers overlapping posts without gaps, and pages through them', async () => {
      const id = await add(instance());
      await Promise.all(Array.from({ length: 20 }, (_, index) => store.post(id, [{ type: 't', ref: `${index}` }])));
      const events = await store.events(id, 0, 100);
      expect(events.map((event) => event.seq)).toEqual(Array.from({ length: 20 }, (_, index) => index + 1));
      expect(new Set(events.map((event) => event.ref)).size).toBe(20);
      expect(await store.events(id, 5, 3)).toEqual(events.slice(5, 8));
    });

    it('refuses posts to a job and to a finished instance', async () => {
      const [flow, plain] = await store.add([instance(), job()]);
      await ack(await claimOne(FLOWS), finish('completed'));
      for (const id of [flow, plain]) {
        expect(await store.post(id, [{ type: 't', ref: 'r' }])).toBe(false);
        expect(await log(id)).toEqual([]);
      }
    });

    it("posts a step's outcome to its parent and deletes the step", async () => {
      const { parent, child } = await instanceWithStep();
      const claimed = await claimOne();
      expect(claimed).toMatchObject({ id: child, kind: 'step', parent: { id: parent, ref: 'ref' } });
      await ack(claimed, finish('completed', 'result'));
      expect(await get(child)).toBeUndefined();
      expect(await log(parent)).toEqual([['completed', 'ref', 'result']]);
      expect((await claimOne(FLOWS)).id).toBe(parent);
    });

    it("posts a child's outcome to its parent and keeps the child", async () => {
      const parent = await add(instance());
      const child = instance({ parent: { id: parent, ref: 'ref' } });
      const posts = [{ id: child.id, event: { type: 'cancel', ref: '' } }];
      await ack(await claimOne(FLOWS), { to: 'suspend', state: 'running' }, { runs: [child], posts });
      expect(await log(child.id)).toEqual([['cancel', '', undefined]]);
      await ack(await claimOne(FLOWS), { to: 'finish', state: 'cancelled' });
      expect(await get(child.id)).toMatchObject({ state: 'cancelled', parent: child.parent });
      expect(await log(parent)).toEqual([['cancelled', 'ref', undefined]]);
      expect((await claimOne(FLOWS)).id).toBe(parent);
    });

    it('logs a late outcome without waking a finished parent, and drops it for a pruned one', async () => {
      const parent = await add(instance());
      await ack(await claimOne(FLOWS), finish('completed'), { runs: [step(parent, 'late'), step(parent, 'late')] });
      await ack(await claimOne(), finish('failed'));
      expect([await log(parent), await claim(FLOWS)]).toEqual([[['failed', 'late', 'outcome']], []]);
      await vi.waitFor(async () => expect(await store.prune(0, 10)).toBe(1), PATIENCE);
      expect(await ack(await claimOne(), finish('completed'))).toBe(true);
      expect(await log(parent)).toEqual([]);
    });

    it('withdraws only steps that have not started', async () => {
      const parent = await add(instance());
      await ack(
        await claimOne(FLOWS),
        { to: 'suspend', state: 'running' },
        { runs: [step(parent, 'a'), step(parent, 'b')] },
      );
      const [running, retried] = await claim();
      await ack(retried, { to: 'requeue', at: (await store.now()) + HOUR }, { attemptState: bytes('tried') });
      const fresh = step(parent, 'fresh');
      await store.post(parent, []);
      const withdraw = [running.id, retried.id, fresh.id, parent, store.newId()];
      await ack(await claimOne(FLOWS), { to: 'suspend', state: 'running' }, { runs: [fresh], withdraw });
      expect(await log(parent)).toEqual([['cancelled', 'fresh', undefined]]);
      expect(await claim()).toEqual([]);
      expect((await claimOne(FLOWS)).id).toBe(parent);
    });
  });
}

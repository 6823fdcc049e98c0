// How a store keeps failed runs, and takes them up again.

import { describe, expect, it } from 'vitest';
import {
  ack,
  add,
  bytes,
  claim,
  claimMany,
  claimOne,
  DIE,
  FLOWS,
  finish,
  get,
  HOUR,
  instance,
  instanceWithStep,
  job,
  list,
  log,
  reported,
  store,
  TASKS,
  text,
} from './subject.js';

export function describeFailures(): void {
  describe('dead letters', () => {
    it('revives a job once, with the given attempt state', async () => {
      const id = await add(job());
      expect(await store.revive(id, bytes('early'))).toBe(false);
      await ack(await claimOne(), DIE);
      expect([await list({ dead: true }), (await store.summary()).deadLetters]).toEqual([[id], 1]);
      expect([await store.revive(id, bytes('fresh')), await store.revive(id, bytes('again'))]).toEqual([true, false]);
      const run = await get(id);
      expect([run?.state, run?.dead, run?.outcome, run?.finishedAt]).toEqual(['pending', false, undefined, undefined]);
      const claimed = await claimOne();
      expect([text(claimed.attemptState), text(claimed.input), claimed.lost]).toEqual(['fresh', 'input', 0]);
    });

    it('revives only one of the letters that need the same key', async () => {
      const letters: string[] = [];
      while (letters.length < 3) {
        letters.push(await add(job({ key: 'k', keepKeyMs: HOUR })));
        await ack(await claimOne(), DIE);
      }
      const answers = await Promise.all(letters.map((id) => store.revive(id, bytes('fresh'), { needsKey: true })));
      expect(answers.filter(Boolean)).toHaveLength(1);
      expect(await list({ dead: true })).toEqual(letters.filter((_, index) => !answers[index]));
      expect(await add(job({ key: 'k', keepKeyMs: HOUR }))).toBe(letters[answers.indexOf(true)]);
    });

    it('keeps a discarded job as failed', async () => {
      const id = await add(job());
      await ack(await claimOne(), DIE);
      expect([await store.discard(id), await store.discard(id)]).toEqual([true, false]);
      expect(await get(id)).toMatchObject({ state: 'failed', dead: false });
      expect((await store.summary()).deadLetters).toBe(0);
    });

    it('keeps a dead step, and tells its parent of each ending', async () => {
      const { parent, child } = await instanceWithStep();
      await ack(await claimOne(), DIE);
      expect(await list({ kinds: ['job', 'step'], dead: true })).toEqual([child]);
      await store.revive(child, bytes('fresh'));
      await ack(await claimOne(), DIE);
      await store.discard(child);
      expect(await get(child)).toBeUndefined();
      expect((await log(parent)).map(([type]) => type)).toEqual(['failed', 'failed', 'discarded']);
    });
  });

  describe('retrying', () => {
    it('makes a failed job pending once, under its id and key, without what it left', async () => {
      const id = await add(job({ key: 'k', keepKeyMs: HOUR }));
      await ack(await claimOne(), finish('failed'), { attemptState: bytes('old'), progress: bytes('half') });
      const answers = await reported('work', () => Promise.all([store.retry([{ id }]), store.retry([{ id }])]));
      expect(answers.sort()).toEqual([false, true]);
      const run = await get(id);
      expect([run?.state, run?.outcome, run?.attemptState, run?.progress, run?.finishedAt]).toEqual([
        'pending',
        undefined,
        undefined,
        undefined,
        undefined,
      ]);
      expect(await add(job({ key: 'k', keepKeyMs: HOUR }))).toBe(id);
      expect(await claimOne()).toMatchObject({ id, key: 'k', lost: 0 });
    });

    it.each([
      ['job', job, TASKS],
      ['instance', instance, FLOWS],
    ])(
      'refuses a failed %s while another run holds its key, and gives the key back after',
      async (_, make, request) => {
        const keyed = () => add(make({ key: 'k', keepKeyMs: HOUR }));
        const refusal = (holder: string) => ({ code: 'SKUA_INVALID_OPTION', message: expect.stringContaining(holder) });
        const first = await keyed();
        await ack(await claimOne(request), finish('failed'));
        const second = await keyed();
        const retries = [{ id: first, events: [{ type: 'retried', ref: '' }] }];
        await expect(store.retry(retries)).rejects.toMatchObject(refusal(second));
        expect([(await get(first))?.state, await log(first)]).toEqual(['failed', []]);
        await ack(await claimOne(request), finish('failed'));
        expect([await store.retry(retries), await keyed()]).toEqual([true, first]);
        await ack(await claimOne(request), finish('completed'));
        await expect(store.retry([{ id: second }])).rejects.toMatchObject(refusal(first));
        expect([await keyed(), await claim(request)]).toEqual([first, []]);
      },
    );

    it('takes a dead letter off the list, with the given attempt state', async () => {
      const id = await add(job());
      await ack(await claimOne(), DIE);
      expect(await store.retry([{ id, attemptState: bytes('fresh') }])).toBe(true);
      expect([await list({ dead: true }), text((await claimOne()).attemptState)]).toEqual([[], 'fresh']);
    });

    it('passes over a step, and any run that has not failed', async () => {
      const { parent, child } = await instanceWithStep();
      await ack(await claimOne(), DIE);
      const completed = await add(job());
      await ack(await claimOne(), finish('completed'));
      const [cancelled, pending] = await store.add([job(), job()]);
      await store.cancel(cancelled);
      for (const id of [parent, child, completed, cancelled, pending, 'nope'])
        expect(await store.retry([{ id }])).toBe(false);
    });

    it('takes several runs together, or none of them', async () => {
      const both = await store.add([instance(), instance()]);
      const [first, second] = await claimMany(2, FLOWS);
      const retries = both.map((id) => ({ id, events: [{ type: 'retried', ref: '' }] }));
      await ack(first, finish('failed'));
      expect([await store.retry(retries), (await get(first.id))?.state, await log(first.id)]).toEqual([
        false,
        'failed',
        [],
      ]);
      await ack(second, finish('failed'));
      expect(await store.retry(retries)).toBe(true);
      expect(await claimMany(2, FLOWS)).toHaveLength(2);
    });

    it("adds to a failed instance's log, if that is as long as the caller saw it", async () => {
      const id = await add(instance());
      await ack(await claimOne(FLOWS), finish('failed'), { events: [{ type: 'own', ref: 'a' }], version: 3 });
      const events = [{ type: 'retried', ref: 'a' }];
      expect(await store.retry([{ id, events, lastSeq: 0 }])).toBe(false);
      expect((await get(id))?.state).toBe('failed');
      expect(await store.retry([{ id, events, lastSeq: 1 }])).toBe(true);
      expect((await log(id)).map(([type]) => type)).toEqual(['own', 'retried']);
      expect(await claim(FLOWS)).toEqual([]);
      expect(await claimOne({ ...FLOWS, versions: [{ name: 'flow', version: 3 }] })).toMatchObject({ id, version: 3 });
    });
  });
}

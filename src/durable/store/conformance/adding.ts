// How a store adds runs, and gives one run to a key.

import { describe, expect, it, vi } from 'vitest';
import type { NewRun } from '../contract.js';
import {
  AWKWARD_TEXT,
  ack,
  add,
  bytes,
  claim,
  claimOne,
  DIE,
  finish,
  get,
  HOUR,
  ids,
  job,
  list,
  PATIENCE,
  reopen,
  store,
  TASKS,
  text,
} from './subject.js';

export function describeAdding(): void {
  describe('adding', () => {
    it('makes ids that are distinct and sort in order, also after reopening', async () => {
      const made = Array.from({ length: 5000 }, () => store.newId());
      expect([...new Set(made)].sort()).toEqual(made);
      const used = await add(job());
      await reopen();
      expect([...made, used]).not.toContain(store.newId());
    });

    it('keeps every field, every byte and awkward text across reopening', async () => {
      const input = Uint8Array.from({ length: 70_000 }, (_, index) => index);
      const fields = { name: AWKWARD_TEXT, group: AWKWARD_TEXT, key: AWKWARD_TEXT };
      const before = await store.now();
      const id = await add(job({ ...fields, keepKeyMs: 0, input, options: bytes('options') }));
      await reopen();
      const [run] = await store.get([id], { input: true });
      expect(run).toMatchObject({ id, kind: 'job', state: 'pending', dead: false, ...fields });
      expect(run?.createdAt).toBeGreaterThanOrEqual(before);
      expect(Buffer.from(run?.input ?? []).equals(input)).toBe(true);
      expect(text(run?.options)).toBe('options');
      expect((await get(id))?.input).toBeUndefined();
      const claimed = await claimOne({ ...TASKS, names: [AWKWARD_TEXT], group: AWKWARD_TEXT });
      expect(claimed).toMatchObject({
        id,
        name: AWKWARD_TEXT,
        key: AWKWARD_TEXT,
        createdAt: run?.createdAt,
        lost: 0,
      });
      expect(Buffer.from(claimed.input).equals(input)).toBe(true);
    });

    it('answers for ids that it has never seen', async () => {
      for (const id of ['', 'nope', AWKWARD_TEXT, store.newId()]) {
        expect(await store.get([id])).toEqual([undefined]);
        expect(await store.events(id, 0, 10)).toEqual([]);
        const answers = [store.post(id, []), store.cancel(id), store.discard(id), store.revive(id, bytes('x'))];
        expect(await Promise.all(answers)).toEqual([false, false, false, false]);
      }
    });

    it('adds a run once when the call is repeated', async () => {
      const runs = [job(), job({ key: 'k', keepKeyMs: HOUR })];
      expect(await store.add(runs)).toEqual(ids(runs));
      expect(await store.add(runs)).toEqual(ids(runs));
      expect(await claim()).toHaveLength(2);
      expect((await store.summary()).runs).toEqual([{ kind: 'job', name: 'task', state: 'running', count: 2 }]);
    });
  });

  describe('keys', () => {
    const keyed = (fields: Partial<NewRun> = {}) => job({ key: 'k', keepKeyMs: HOUR, ...fields });

    it('gives one run to a key, within a call and among overlapping calls', async () => {
      const given = await Promise.all(Array.from({ length: 10 }, () => store.add([keyed(), keyed()])));
      expect(new Set(given.flat()).size).toBe(1);
      expect(await list({})).toEqual([given[0][0]]);
    });

    it('scopes a key to kind and name', async () => {
      const runs = [keyed(), keyed({ name: 'other' }), keyed({ kind: 'workflow' })];
      expect(await store.add(runs)).toEqual(ids(runs));
    });

    it('holds a key after a success for keepKeyMs only', async () => {
      const [kept, brief] = await store.add([keyed(), keyed({ key: 'brief', keepKeyMs: 20 })]);
      for (const claimed of await claim()) await ack(claimed, finish('completed'));
      expect(await add(keyed())).toBe(kept);
      await vi.waitFor(async () => expect(await add(keyed({ key: 'brief' }))).not.toBe(brief), PATIENCE);
    });

    it('frees a key on failure and on cancellation', async () => {
      const failed = await add(keyed());
      await ack(await claimOne(), finish('failed'));
      const cancelled = await add(keyed());
      await store.cancel(cancelled);
      expect(new Set([failed, cancelled, await add(keyed())]).size).toBe(3);
    });

    it('gives a revived run its key back, unless another holds it', async () => {
      const first = await add(keyed());
      await ack(await claimOne(), DIE);
      await store.revive(first, bytes('state'));
      expect(await add(keyed())).toBe(first);
      await ack(await claimOne(), DIE);
      const second = await add(keyed({ delayMs: HOUR }));
      expect(await store.revive(first, bytes('state'))).toBe(true);
      await ack(await claimOne(), finish('completed'));
      expect(await add(keyed())).toBe(second);
    });
  });
}

// How a store pins instances to versions, restarts them, and guards a post.

import { describe, expect, it } from 'vitest';
import { BACKLOG_START, type ClaimRequest, type EventFilter, type Next, type StoredEvent } from '../contract.js';
import {
  ack,
  add,
  bytes,
  claim,
  claimMany,
  claimOne,
  FLOWS,
  finish,
  get,
  ids,
  instance,
  instanceWithStep,
  log,
  reopen,
  step,
  store,
  text,
} from './subject.js';

export function describeVersions(): void {
  const WAIT: Next = { to: 'suspend', state: 'waiting' };
  const having = (...versions: number[]): ClaimRequest => ({
    ...FLOWS,
    versions: versions.map((version) => ({ name: 'flow', version })),
  });
  const restart = (keep: EventFilter = { after: 0, types: [] }): Next => ({
    to: 'restart',
    input: bytes('next'),
    keep,
  });

  describe('versions', () => {
    it('gives a pinned instance only to a claim that lists its version', async () => {
      const [zero, two] = await store.add([instance(), instance()]);
      for (const turn of await claimMany(2, having(0, 2))) await ack(turn, WAIT, { version: turn.id === zero ? 0 : 2 });
      for (const id of [zero, two]) await store.post(id, []);
      const unpinned = await add(instance());
      await reopen();
      expect(ids(await claim({ ...FLOWS, versions: [{ name: 'other', version: 2 }] }))).toEqual([unpinned]);
      expect(await claim(having(1, 3))).toEqual([]);
      expect(await claim(having(0))).toMatchObject([{ id: zero, version: 0 }]);
      expect(await claim(having(1, 2))).toMatchObject([{ id: two, version: 2 }]);
    });

    it('counts unfinished instances by version', async () => {
      await store.add([instance(), instance(), instance()]);
      const [first, second, third] = await claimMany(3, FLOWS);
      await ack(first, WAIT, { version: 1 });
      await ack(second, WAIT, { version: 1 });
      await ack(third, finish('completed'), { version: 2 });
      await add(instance());
      const { versions } = await store.summary();
      expect(versions.map(({ name, version, count }) => `${name} ${version} ${count}`).sort()).toEqual([
        'flow 1 2',
        'flow undefined 1',
      ]);
      expect((await get(third.id))?.version).toBe(2);
    });
  });

  describe('restarting', () => {
    it('begins a generation under the same id and key, with only the events that are kept', async () => {
      const id = await add(
        instance({ key: 'k', keepKeyMs: 0, input: new Uint8Array(5000), options: bytes('options') }),
      );
      const signal = (ref: string) => ({ type: 'signal', ref, data: bytes(ref) });
      await store.post(id, [signal('read'), signal('unread'), { type: 'other', ref: 'x' }]);
      const turn = await claimOne(FLOWS);
      await ack(turn, { to: 'hold' }, { attemptState: bytes('old'), progress: bytes('old'), version: 1 });
      await store.post(id, [signal('late')]);
      await ack(turn, restart({ after: 1, types: ['signal'] }), { events: [{ type: 'began', ref: '' }] });
      expect(await log(id)).toEqual([
        ['began', '', undefined],
        ['signal', 'unread', 'unread'],
        ['signal', 'late', 'late'],
      ]);
      expect((await store.events(id, 0, 10)).map(({ seq }) => seq)).toEqual([1, 2, 3]);
      const run = await get(id);
      expect([run?.state, run?.generation, run?.attemptState, run?.progress, run?.version]).toEqual([
        'running',
        1,
        undefined,
        undefined,
        undefined,
      ]);
      expect(await add(instance({ key: 'k', keepKeyMs: 0 }))).toBe(id);
      const next = await claimOne(FLOWS);
      expect([text(next.input), text(next.options), next.generation]).toEqual(['next', 'options', 1]);
      await ack(next, restart(), { version: 2 });
      expect(await claimOne(having(2))).toMatchObject({ id, generation: 2, version: 2 });
    });

    it('keeps a backlog in front of the log, and changes it only as it is told', async () => {
      const id = await add(instance());
      const old = (ref: string, place: number) => ({ type: 'signal', ref, seq: BACKLOG_START + place, at: 5 });
      const changing = (remove: number[], ...add: StoredEvent[]) => ({ ...restart(), backlog: { remove, add } });
      await ack(await claimOne(FLOWS), changing([], old('a', 1), old('b', 2)));
      await ack(await claimOne(FLOWS), restart(), { events: [{ type: 'dropped', ref: '' }] });
      await ack(await claimOne(FLOWS), changing([BACKLOG_START + 2], old('c', 2)));
      await store.post(id, [{ type: 'signal', ref: 'new' }]);
      expect(await store.events(id, BACKLOG_START, 10)).toMatchObject([
        old('a', 1),
        old('c', 2),
        { ref: 'new', seq: 1 },
      ]);
      expect(await log(id)).toEqual([['signal', 'new', undefined]]);
    });

    it("tells a generation of its own steps' outcomes, and of no others", async () => {
      const { parent } = await instanceWithStep();
      const old = await claimOne();
      await store.post(parent, []);
      await ack(await claimOne(FLOWS), restart());
      const own = { ...step(parent, 'ref'), parent: { id: parent, ref: 'ref', generation: 1 } };
      await ack(await claimOne(FLOWS), WAIT, { runs: [own] });
      expect(await ack(old, finish('completed', 'old'))).toBe(true);
      expect([await log(parent), await claim(FLOWS)]).toEqual([[], []]);
      const claimed = await claimOne();
      expect(claimed.parent).toEqual(own.parent);
      await ack(claimed, finish('completed', 'own'));
      expect(await log(parent)).toEqual([['completed', 'ref', 'own']]);
    });
  });

  describe('a guarded post', () => {
    const guard = { generation: 0, after: 1, types: ['answer'] };
    const answer = [{ type: 'answer', ref: 'a' }];

    it('lets one of many through', async () => {
      const id = await add(instance());
      await store.post(id, [...answer, { type: 'other', ref: 'a' }]);
      const posted = await Promise.all(Array.from({ length: 5 }, () => store.post(id, answer, guard)));
      expect([posted.filter(Boolean).length, (await log(id)).length]).toEqual([1, 3]);
    });

    it('is refused by another generation, which it does not wake', async () => {
      const id = await add(instance());
      await ack(await claimOne(FLOWS), restart());
      await ack(await claimOne(FLOWS), WAIT);
      expect([await store.post(id, answer, guard), await log(id), await claim(FLOWS)]).toEqual([false, [], []]);
      expect(await store.post(id, answer, { ...guard, generation: 1 })).toBe(true);
    });
  });
}

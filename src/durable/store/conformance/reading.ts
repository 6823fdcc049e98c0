// How a store lists, counts and prunes its runs, keeps definitions, and reports changes.

import { describe, expect, it, vi } from 'vitest';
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
  get,
  HOUR,
  ids,
  instance,
  instanceWithStep,
  job,
  list,
  log,
  PATIENCE,
  reopen,
  reported,
  store,
  TASKS,
  text,
} from './subject.js';

export function describeReading(): void {
  describe('reading', () => {
    it('filters and pages in both orders', async () => {
      const [a, b, c, d, e] = await store.add([
        job(),
        instance(),
        job({ name: 'other' }),
        job({ key: 'k', keepKeyMs: 0 }),
        job(),
      ]);
      await store.cancel(a);
      expect(await list({ limit: 2 })).toEqual([a, b]);
      expect(await list({ limit: 2, after: b })).toEqual([c, d]);
      expect(await list({ order: 'newest', limit: 3 })).toEqual([e, d, c]);
      expect(await list({ order: 'newest', after: c })).toEqual([b, a]);
      expect(await list({ kinds: ['workflow'] })).toEqual([b]);
      expect(await list({ name: 'task', state: 'pending' })).toEqual([d, e]);
      expect(await list({ key: 'k' })).toEqual([d]);
      expect(await list({ key: 'k', state: 'failed' })).toEqual([]);
    });

    it('counts dead letters by task', async () => {
      await store.add([job(), job(), job({ name: 'other' })]);
      const claims = await claimMany(3, { ...TASKS, names: ['task', 'other'] });
      for (const claimed of claims) await ack(claimed, DIE);
      const { deadLetters, deadLettersByTask } = await store.summary();
      expect([deadLetters, deadLettersByTask.map(({ name, count }) => `${name} ${count}`).sort()]).toEqual([
        3,
        ['other 1', 'task 2'],
      ]);
      expect(await list({ dead: true, name: 'other' })).toEqual(ids(claims.filter(({ name }) => name === 'other')));
    });

    it('counts the jobs and steps that are not due yet, by task', async () => {
      const later = { delayMs: HOUR };
      await instanceWithStep();
      await ack(await claimOne(), { to: 'requeue', at: (await store.now()) + HOUR });
      await store.add([job(), job(later), job({ ...later, group: 'gpu', priority: 1 }), job({ name: 'due' })]);
      await store.add([job({ ...later, name: 'other' }), instance(later)]);
      await store.cancel(await add(job(later)));
      const { delayed } = await store.summary();
      expect(delayed.map(({ name, count }) => `${name} ${count}`).sort()).toEqual(['other 1', 'task 3']);
    });

    it('says when a pending run is due, and whether its task is paused', async () => {
      const at = (await store.now()) + HOUR;
      await store.add([job()]);
      await ack(await claimOne(), { to: 'requeue', at: at + 1 });
      await store.add([job()]);
      await claimOne();
      const later = { runAt: at };
      await store.add([job(later), job({ ...later, name: 'other' }), instance({ ...later, name: 'task' })]);
      await store.cancel(await add(job(later)));
      await store.pause('task', true);
      const listed = await store.list({ kinds: ['job', 'workflow'], order: 'oldest', limit: 10 });
      expect(listed.map(({ state, dueAt, paused }) => [state, dueAt, paused])).toEqual([
        ['pending', at + 1, true],
        ['running', undefined, undefined],
        ['pending', at, true],
        ['pending', at, undefined],
        ['pending', at, undefined],
        ['cancelled', undefined, undefined],
      ]);
      expect(await store.get(ids(listed))).toEqual(listed);
    });

    it("keeps a run's last progress, also past its end", async () => {
      const id = await add(job());
      const claimed = await claimOne();
      await ack(claimed, { to: 'hold' }, { progress: bytes('one') });
      await ack(claimed, { to: 'hold' }, { progress: bytes('two') });
      expect(text((await get(id))?.progress)).toBe('two');
      await ack(claimed, finish('completed'));
      await reopen();
      expect(text((await get(id))?.progress)).toBe('two');
    });

    it('counts runs by kind, name and state', async () => {
      await instanceWithStep();
      await ack(await claimOne(), finish('completed'), { count: ['a', 'b'] });
      const [cancelled] = await store.add([job(), job(), job()]);
      await store.cancel(cancelled);
      await reopen();
      const { runs, counters, createdAt, now } = await store.summary();
      expect(runs.map(({ kind, name, state, count }) => `${kind} ${name} ${state} ${count}`).sort()).toEqual([
        'job task cancelled 1',
        'job task pending 2',
        'workflow flow running 1',
      ]);
      expect(counters.map(({ name, value }) => `${name} ${value}`).sort()).toEqual(['a 1', 'b 1']);
      expect(counters.every(({ at }) => at >= createdAt && at <= now)).toBe(true);
    });
  });

  it('prunes what is old, but no dead letter, key holder or unfinished run', async () => {
    const [dead, holder] = await store.add([job(), job({ key: 'k', keepKeyMs: HOUR }), job(), job()]);
    for (const claimed of await claim()) {
      await ack(claimed, claimed.id === dead ? DIE : finish('completed'), { count: ['ended'] });
    }
    const flow = await add(instance());
    await ack(await claimOne(FLOWS), finish('failed'), { events: [{ type: 't', ref: 'r' }] });
    const unfinished = await add(job());
    const finishedBy = await store.now();
    await vi.waitFor(async () => expect(await store.now()).toBeGreaterThan(finishedBy), PATIENCE);
    expect([await store.prune(HOUR, 10), await store.prune(0, 2), await store.prune(0, 10)]).toEqual([0, 2, 1]);
    expect([await list({}), await log(flow)]).toEqual([[dead, holder, unfinished], []]);
    const { runs, counters } = await store.summary();
    expect([runs.reduce((sum, { count }) => sum + count, 0), counters[0].value]).toEqual([3, 4]);
  });

  it('lets one of many changes to a definition win, with its runs', async () => {
    const race = (version: number) =>
      Promise.all([1, 2, 3].map(() => store.define({ name: AWKWARD_TEXT, version, value: bytes('v'), runs: [job()] })));
    expect((await race(0)).filter(Boolean)).toHaveLength(1);
    const [first] = await store.definitions();
    expect([first.name, text(first.value)]).toEqual([AWKWARD_TEXT, 'v']);
    expect((await race(first.version)).filter(Boolean)).toHaveLength(1);
    expect(await list({})).toHaveLength(2);
    const [second] = await store.definitions();
    expect(await store.define({ name: AWKWARD_TEXT, version: second.version })).toBe(true);
    expect(await store.definitions()).toEqual([]);
    await race(0);
    expect([0, first.version, second.version]).not.toContain((await store.definitions())[0].version);
  });

  it('reports new work, finished runs and changed definitions', async () => {
    const id = await reported('work', () => add(job()));
    await reported('finished', async () => ack(await claimOne(), DIE), id);
    await reported('work', () => store.revive(id, bytes('state')));
    await reported('work', async () => ack(await claimOne(), { to: 'requeue' }));
    await reported('finished', () => store.cancel(id), id);
    await instanceWithStep();
    await reported('work', async () => ack(await claimOne(), finish('completed')));
    await reported('definitions', () => store.define({ name: 'd', version: 0, value: bytes('v') }));
  });
}

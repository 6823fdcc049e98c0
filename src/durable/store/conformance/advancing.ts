// How a store records an outcome, the next decision and the next claim in one call.

import { describe, expect, it } from 'vitest';
import type { Advance, Claim, Next } from '../contract.js';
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
  HOUR,
  ids,
  instance,
  instanceWithStep,
  log,
  reopen,
  reported,
  step,
  store,
  text,
} from './subject.js';

export function describeAdvancing(): void {
  const RUNNING: Next = { to: 'suspend', state: 'running' };
  const advance = async ({ id, token }: Claim, next: Next, rest: Omit<Advance, 'ack'> = {}) =>
    (await store.advance([{ ack: { id, token, next }, ...rest }]))[0];

  /** A claimed step, and the turn that would follow it with another. */
  async function chain() {
    const { parent } = await instanceWithStep();
    const second = step(parent, 'second');
    const turn = { lastSeq: 0, next: RUNNING, events: [{ type: 'began', ref: 'second' }], runs: [second] };
    return { parent, first: await claimOne(), second, onward: { turn, claim: [second.id] } };
  }

  describe('advancing', () => {
    it("claims a turn's new steps, but for those that are unasked, delayed, paused or limited", async () => {
      const parent = await add(instance());
      await store.pause('paused', true);
      const [wanted, unasked] = [step(parent, 'wanted'), step(parent, 'unasked')];
      const held = [{ delayMs: HOUR }, { name: 'paused' }, { limit: { key: 'k', concurrency: 1 } }].map((fields) => ({
        ...step(parent, 'held'),
        ...fields,
      }));
      const { id, token } = await claimOne(FLOWS);
      const [{ claims }] = await store.advance([
        { ack: { id, token, next: RUNNING, runs: [wanted, unasked, ...held] }, claim: ids([wanted, ...held]) },
      ]);
      expect(claims).toMatchObject([{ id: wanted.id, kind: 'step', name: 'task', parent: wanted.parent, lost: 0 }]);
      expect([text(claims[0].input), (await get(wanted.id))?.state]).toEqual(['input', 'running']);
      expect(ids(await claimMany(2)).sort()).toEqual([unasked.id, held[2].id]);
      expect(await ack(claims[0], finish('completed'))).toBe(true);
    });

    it("goes from one step to the next without a claim of the instance's", async () => {
      const { parent, first, second, onward } = await chain();
      const advanced = await advance(first, finish('completed', 'one'), onward);
      expect(advanced).toMatchObject({ held: true, turned: true, claims: [{ id: second.id }] });
      expect(await log(parent)).toEqual([
        ['completed', 'ref', 'one'],
        ['began', 'second', undefined],
      ]);
      expect([await claim(), await claim(FLOWS)]).toEqual([[], []]);
      const turn = { lastSeq: 2, next: finish('completed', 'all') };
      const last = await reported('finished', () => advance(advanced.claims[0], finish('completed'), { turn }), parent);
      expect([last.turned, text((await get(parent))?.outcome), await claim(FLOWS)]).toEqual([true, 'all', []]);
      expect((await store.summary()).runs).toEqual([{ kind: 'workflow', name: 'flow', state: 'completed', count: 1 }]);
    });

    it('delivers again a step that it claimed for a store that has closed', async () => {
      const { first, second, onward } = await chain();
      await advance(first, finish('completed'), onward);
      await reopen();
      expect(await claimOne()).toMatchObject({ id: second.id, lost: 1 });
    });

    it('writes nothing for a claim that no longer holds', async () => {
      const { parent, first, second, onward } = await chain();
      await ack(first, { to: 'requeue' });
      expect(await advance(first, finish('completed'), onward)).toEqual({ held: false, turned: false, claims: [] });
      expect([await log(parent), await get(second.id)]).toEqual([[], undefined]);
    });

    it.each<[string, (parent: string) => Promise<unknown>]>([
      ['has had another event', (parent) => store.post(parent, [{ type: 'signal', ref: 'a' }])],
      [
        'is parked',
        async (parent) => {
          await store.post(parent, []);
          await ack(await claimOne(FLOWS), { to: 'suspend', state: 'parked' });
        },
      ],
    ])('keeps the outcome and leaves the turn, if the instance %s', async (_, interfere) => {
      const { parent, first, second, onward } = await chain();
      await interfere(parent);
      expect(await advance(first, finish('completed'), onward)).toEqual({ held: true, turned: false, claims: [] });
      expect([(await log(parent)).at(-1)?.[0], await get(second.id)]).toEqual(['completed', undefined]);
      expect((await claimOne(FLOWS)).id).toBe(parent);
    });

    it('leaves the turn to whoever has claimed the instance, and wakes it afterwards', async () => {
      const { parent, first, onward } = await chain();
      await store.post(parent, []);
      const turn = await claimOne(FLOWS);
      expect(await advance(first, finish('completed'), onward)).toEqual({ held: true, turned: false, claims: [] });
      await ack(turn, RUNNING);
      expect((await claimOne(FLOWS)).id).toBe(parent);
    });

    it('takes no turn for a later generation', async () => {
      const { parent, first, onward } = await chain();
      await store.post(parent, []);
      await ack(await claimOne(FLOWS), { to: 'restart', input: bytes('next'), keep: { after: 0, types: [] } });
      await ack(await claimOne(FLOWS), RUNNING);
      expect(await advance(first, finish('completed'), onward)).toEqual({ held: true, turned: false, claims: [] });
      expect(await log(parent)).toEqual([]);
    });

    it('takes one turn for two steps that finish together', async () => {
      const parent = await add(instance());
      await ack(await claimOne(FLOWS), RUNNING, { runs: [step(parent, 'a'), step(parent, 'b')] });
      const advances = (await claimMany(2)).map(({ id, token }) => ({
        ack: { id, token, next: finish('completed') },
        turn: { lastSeq: 0, next: RUNNING },
      }));
      const advanced = await store.advance(advances);
      expect(advanced.map(({ held }) => held)).toEqual([true, true]);
      expect(advanced.filter(({ turned }) => turned).length).toBeLessThan(2);
      expect([(await log(parent)).length, (await claimOne(FLOWS)).id]).toEqual([2, parent]);
    });
  });
}

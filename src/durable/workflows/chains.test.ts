import { describe, expect, it } from 'vitest';
import { SkuaError } from '../../api/errors.js';
import { fleetStore } from '../fixtures/fleet.js';
import { eventually, filePool, newJournal, reaches, story, testApp } from '../fixtures/harness.js';

const pool = filePool({ threads: 1 });

/** An app whose store calls `before` ahead of each `advance`, and notes the calls that write. */
async function watchedApp(flow, before = async (_advance, _store) => {}) {
  const real = await (await fleetStore()).open({ create: true });
  const writes: string[] = [];
  const overrides = {
    ack: (acks) => real.ack(acks).finally(() => writes.push('ack')),
    async advance(advances) {
      await before(advances[0], real);
      return real.advance(advances).finally(() => writes.push('advance'));
    },
    async claim(request) {
      const claimed = await real.claim(request);
      if (claimed.claims.length > 0) writes.push('claim');
      return claimed;
    },
  };
  const store = new Proxy(real, { get: (_, name) => overrides[name] ?? real[name]?.bind?.(real) ?? real[name] });
  return { app: await testApp({ pool, store: { open: async () => store }, workflows: { flow } }), writes };
}

async function inSequence(inputs, wf) {
  const results = [];
  for (const input of inputs) results.push(await wf.step('work', 'act', input).catch((error) => error.message));
  return results;
}

const run = async (app, input?) => app.result((await app.start('flow', input)).id);

describe('a step in a chain', () => {
  it('costs one commit, whether it succeeds or fails', async () => {
    const { app, writes } = await watchedApp(inSequence);
    const inputs = Array.from({ length: 50 }, (_, label) => ({ label, fail: label % 2 }));
    const ended = [];
    app.on('finished', ({ kind }) => ended.push(kind));
    expect(await run(app, inputs)).toEqual(inputs.map(({ label, fail }) => (fail ? `${label} failed` : label)));
    await eventually(() => expect(ended).toEqual([...Array(50).fill('step'), 'workflow']));
    expect(writes).toEqual(['claim', ...Array(51).fill('advance')]);
  });

  it('loses a race to a signal that was stored before its outcome', async () => {
    const journal = newJournal();
    const flow = async (_, wf) => {
      const winner = await Promise.race([wf.step('work', 'echo', 'step'), wf.waitFor('stop')]);
      return wf.step(`after ${winner}`, 'act', journal.act(winner));
    };
    let signal: (() => Promise<unknown>) | undefined = async () =>
      app.signal((await app.list())[0].id, 'stop', 'signal');
    const { app } = await watchedApp(flow, async ({ turn }) => {
      if (!turn) return;
      await signal?.();
      signal = undefined;
    });
    expect([await run(app), journal.lines()]).toEqual(['signal', ['signal']]);
  });

  it('is undone, and has no successor, if the instance is cancelled as it ends', async () => {
    const journal = newJournal();
    const flow = async (_, wf) => {
      for (const label of ['a', 'b']) await wf.step(label, 'act', journal.act(label), { compensate: 'undo' });
    };
    const { app } = await watchedApp(
      flow,
      async ({ turn }) => void (turn && (await app.cancel((await app.list())[0].id))),
    );
    await reaches(app, (await app.start('flow')).id, 'cancelled');
    expect(journal.lines()).toEqual(['a', 'undo a']);
  });

  it('is stored before the memo that follows it is called', async () => {
    const { app } = await watchedApp(async (_, wf) => {
      await wf.step('work', 'noop');
      return wf.memo('look', () => story(app, wf.id));
    });
    expect(await run(app)).toEqual(['step work started', 'step work completed']);
  });

  it('keeps its outcome when the store refuses the larger commit', async () => {
    const journal = newJournal();
    const { app } = await watchedApp(inSequence, () => Promise.reject(new SkuaError('SKUA_STORE_FULL', 'No room.')));
    app.on('error', () => {});
    const labels = ['a', 'b', 'c'];
    expect([
      await run(
        app,
        labels.map((label) => journal.act(label)),
      ),
      journal.lines(),
    ]).toEqual([labels, labels]);
  });

  it('does not keep the only thread from jobs that wait', async () => {
    const { app, writes } = await watchedApp(async (_, wf) => {
      for (;;) await wf.step('work', 'noop');
    });
    await app.start('flow');
    await eventually(() => expect(writes.length).toBeGreaterThan(5));
    const { id } = await app.enqueue('echo', 'ran', { priority: 'low' });
    expect(await app.result(id)).toBe('ran');
  });
});

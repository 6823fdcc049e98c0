import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { fleetStore } from '../fixtures/fleet.js';
import { eventually, filePool, HOUR, newJournal, reaches, story, testApp } from '../fixtures/harness.js';
import { newStore } from '../fixtures/store.js';
import { versions } from '../index.js';

const pool = filePool({ concurrency: 4 });

/** One store and one journal, and the deploys that take them one after another. */
async function newSite() {
  const journal = newJournal();
  const store = await newStore();
  let app: Awaited<ReturnType<typeof testApp>> | undefined;
  return {
    journal,
    step: (wf, label, rest?) => wf.step(label, 'act', journal.act(label, rest), { compensate: 'undo' }),
    async deploy(flow) {
      await app?.close();
      app = await testApp({ pool, store, workflows: { flow } });
      return app;
    },
  };
}

async function startAndWait(app, input?) {
  const { id } = await app.start('flow', input);
  await reaches(app, id, 'waiting');
  return id;
}

describe('versions', () => {
  const answering = (value) => async (_, wf) => `${await wf.waitFor('go')} ${value}`;

  it('keep each instance on the code that it began with, and one of a plain function on the lowest', async () => {
    const { deploy } = await newSite();
    const ids = [await startAndWait(await deploy(answering('plain')))];
    ids.push(await startAndWait(await deploy(versions({ 1: answering(1), 2: answering(2) }))));
    const app = await deploy(versions({ 10: answering(10), 1: answering(1), 2: answering(2) }));
    ids.push(await startAndWait(app));
    expect((await app.stats()).workflows.flow.versions).toEqual({ 1: 1, 2: 1, 10: 1 });
    for (const id of ids) await app.signal(id, 'go', 'ran');
    expect(await Promise.all(ids.map((id) => app.result(id)))).toEqual(['ran 1', 'ran 2', 'ran 10']);
    expect((await app.list()).map(({ version }) => version)).toEqual([1, 2, 10]);
    expect((await app.stats()).workflows.flow.versions).toBeUndefined();
  });

  it('count an instance of a plain function under the lowest, before it has had a turn', async () => {
    const { deploy } = await newSite();
    await startAndWait(await deploy(answering('plain')));
    const app = await deploy(versions({ 3: answering(3), 4: answering(4) }));
    expect((await app.stats()).workflows.flow.versions).toEqual({ 3: 1 });
  });

  it('leave an instance alone whose version is gone, and say so where no other process could take it', async () => {
    const { deploy } = await newSite();
    const id = await startAndWait(await deploy(versions({ 1: answering(1) })));
    const without = await deploy(versions({ 2: answering(2) }));
    const warning = typeof (await newStore()) === 'string' && once(without, 'error');
    if (warning) expect((await warning)[0].message).toMatch(/lacks version 1 of the workflow "flow"/);
    await without.signal(id, 'go', 'ran');
    await without.signal(await startAndWait(without), 'go');
    await eventually(async () => expect((await without.stats()).workflows.flow.versions).toEqual({ 1: 1 }));
    expect(await (await deploy(versions({ 1: answering(1) }))).result(id)).toBe('ran 1');
  });

  it.each([
    ['its own code', (wf) => wf.no.such.thing],
    ['a memo', (wf) => wf.memo('total', () => JSON.parse('{'))],
  ])('park on a mistake in %s, undo nothing, and go on once it is mended', async (_, mistake) => {
    const { deploy, step, journal } = await newSite();
    const flow = (rest) => versions({ 1: async (_, wf) => [await step(wf, 'charge'), await rest(wf)] });
    const broken = await deploy(flow(mistake));
    const { id } = await broken.start('flow');
    expect((await reaches(broken, id, 'parked')).error.name).toMatch(/TypeError|SyntaxError/);
    const mended = await deploy(flow((wf) => wf.memo('total', () => 7)));
    expect([await mended.result(id), journal.lines()]).toEqual([['charge', 7], ['charge']]);
  });

  it('compensate for the TypeError of a step, and for any other error of their own', async () => {
    const { deploy, step, journal } = await newSite();
    const flow = async (own, wf) => {
      await step(wf, 'charge');
      if (own) throw new RangeError('no stock');
      if (own === false) await wf.step('ship', 'undo', null);
      throw (await wf.map('pack', 'undo', [null], { onError: 'collect' }))[0].reason;
    };
    const app = await deploy(versions({ 1: flow }));
    await expect(app.result((await app.start('flow', false)).id)).rejects.toBeInstanceOf(TypeError);
    await expect(app.result((await app.start('flow', true)).id)).rejects.toThrow('no stock');
    await expect(app.result((await app.start('flow')).id)).rejects.toBeInstanceOf(TypeError);
    expect(journal.lines()).toEqual(Array(3).fill(['charge', 'undo charge']).flat());
  });

  it('give an instance back to the plain function after a rollback, if the lowest could not take it', async () => {
    const { deploy, step, journal } = await newSite();
    const id = await startAndWait(await deploy(answering('plain')));
    const wrong = await deploy(versions({ 1: (_, wf) => step(wf, 'stray') }));
    await wrong.signal(id, 'go', 'ran');
    await reaches(wrong, id, 'parked');
    expect([await (await deploy(answering('plain'))).result(id), journal.lines()]).toEqual(['ran plain', []]);
  });

  it.each([
    [{}],
    [[]],
    [{ v1() {} }],
    [{ 1.5() {} }],
    [{ '-1'() {} }],
    [{ 1: 'order' }],
    [{ 1: versions({ 1() {} }) }],
  ])('refuse %o', (table) => {
    expect(() => versions(table)).toThrow(expect.objectContaining({ code: 'SKUA_INVALID_OPTION' }));
  });
});

describe('a plain function', () => {
  it.each([
    ['a loop', (_, loop) => loop],
    ['a loop that races a wait', (wf, loop) => Promise.race([wf.waitFor('stop'), loop])],
  ])('parks after one stray step when a step is renamed in %s', async (_, around) => {
    const { deploy, step, journal } = await newSite();
    async function bill(name, wf) {
      for (let month = 1; ; month++) {
        await step(wf, name);
        await wf.sleep('month', month < 3 ? 0 : HOUR);
      }
    }
    const id = await startAndWait(await deploy((_, wf) => around(wf, bill('charge', wf))));
    const app = await deploy((_, wf) => around(wf, bill('chargeCard', wf)));
    await app.signal(id, 'wake');
    expect((await reaches(app, id, 'parked')).error.message).toMatch(/without asking for "charge"/);
    expect(journal.lines()).toEqual(['charge', 'charge', 'charge', 'chargeCard']);
  });

  it.each([
    ['parks after one stray step when a step is renamed', ['chargeCard'], 'parked', [1]],
    ['runs the same task on other inputs when that is added', ['remind', 'charge'], 'completed', [-1, -2, -3]],
  ])('%s in a loop with no other command', async (_, names, state, again) => {
    const { deploy, journal } = await newSite();
    const flow = (names) => async (_, wf) => {
      for (const name of names) {
        for (const month of [1, 2, 3]) await wf.step(name, 'act', journal.act(name === 'remind' ? -month : month));
      }
      await wf.waitFor('go');
    };
    const id = await startAndWait(await deploy(flow(['charge'])));
    const app = await deploy(flow(names));
    await app.signal(id, 'go');
    await reaches(app, id, state);
    expect(journal.lines().map(Number)).toEqual([1, 2, 3, ...again]);
  });

  it('parks before its next step when a step has been removed', async () => {
    const { deploy, step, journal } = await newSite();
    const flow = (names) => async (_, wf) => {
      for (const name of names) await (name === 'go' ? wf.waitFor(name) : step(wf, name));
    };
    const id = await startAndWait(await deploy(flow(['a', 'b', 'c', 'go', 'd'])));
    const app = await deploy(flow(['a', 'c', 'go', 'd']));
    await app.signal(id, 'go');
    await reaches(app, id, 'parked');
    expect(journal.lines()).toEqual(['a', 'b', 'c']);
  });

  it('runs any number of added steps and waits, in parallel branches too', async () => {
    const { deploy, step, journal } = await newSite();
    const flow = (added) => async (_, wf) => {
      const branch = async (name) => {
        for (const suffix of added) await (suffix === '?' ? wf.waitFor(name + suffix) : step(wf, name + suffix));
        await step(wf, name);
      };
      await Promise.all([branch('a'), branch('b')]);
      return wf.waitFor('go');
    };
    const id = await startAndWait(await deploy(flow([])));
    const app = await deploy(flow(['1', '?', '2']));
    await app.signal(id, 'b?');
    await journal.has('b2');
    await reaches(app, id, 'waiting');
    await app.signal(id, 'a?');
    await app.signal(id, 'go', 'done');
    expect([await app.result(id), journal.lines().sort()]).toEqual(['done', ['a', 'a1', 'a2', 'b', 'b1', 'b2']]);
  });

  it('is tried by a running process with other code when old code has parked it', async () => {
    const store = await fleetStore();
    const flow = (names) => async (_, wf) => {
      for (const name of names) await wf.step(name, 'noop');
      return wf.waitFor('go');
    };
    const fresh = await testApp({ pool, store, workflows: { flow: flow(['charge', 'fraud']) } });
    const ids = await Promise.all(Array.from({ length: 4 }, () => startAndWait(fresh)));
    const old = await testApp({ pool, store, workflows: { flow: flow(['charge']) } });
    const parked = once(old, 'parked');
    // Either process may take a turn, so the instances are woken until the old one has.
    await eventually(async () => {
      for (const id of ids) await (Math.random() < 0.5 ? old : fresh).signal(id, 'wake');
      expect((await fresh.stats()).instances.parked).toBeGreaterThan(0);
    });
    const [{ id }] = await parked;
    await old.close();
    await eventually(async () => expect((await fresh.stats()).instances).toMatchObject({ parked: 0, waiting: 4 }));
    await fresh.signal(id, 'go', 'done');
    expect(await fresh.result(id)).toBe('done');
  });

  it('is resumed with all the others that are parked', async () => {
    const { deploy } = await newSite();
    let mended = false;
    const app = await deploy(() => (mended ? 'done' : new Promise(() => {})));
    const ids = [(await app.start('flow')).id, (await app.start('flow')).id];
    for (const id of ids) await reaches(app, id, 'parked');
    mended = true;
    expect([await app.resumeAll({ name: 'other' }), await app.resumeAll()]).toEqual([0, 2]);
    expect(await Promise.all(ids.map((id) => app.result(id)))).toEqual(['done', 'done']);
  });
});

describe('continueAsNew', () => {
  it('starts again under the same id and key, on the highest version, with new step keys and no history', async () => {
    const { deploy } = await newSite();
    const flow = (version) => async (keys, wf) => {
      const { key } = await wf.step('charge', 'identify');
      const all = [...keys, `${version} ${key}`];
      return (await wf.waitFor('more')) ? wf.continueAsNew(all) : all;
    };
    const first = await deploy(versions({ 1: flow(1) }));
    const { id } = await first.start('flow', [], { key: 'ada' });
    await reaches(first, id, 'waiting');
    const app = await deploy(versions({ 1: flow(1), 2: flow(2) }));
    for (const more of [true, true, false]) await app.signal(id, 'more', more);
    const keys = (await app.result(id)).map((line) => line.split(' '));
    expect([keys.map(([version]) => version), new Set(keys.map(([, key]) => key)).size]).toEqual([['1', '2', '2'], 3]);
    expect(await app.status(id)).toMatchObject({ key: 'ada', version: 2 });
    expect((await story(app, id)).filter((line) => line.startsWith('step'))).toHaveLength(2);
  });

  it('loses and doubles no signal, whenever it comes', async () => {
    const { deploy } = await newSite();
    const numbers = Array.from({ length: 40 }, (_, index) => index);
    const app = await deploy(async (seen, wf) => {
      const all = [...seen, await wf.waitFor('next')];
      return all.length < numbers.length ? wf.continueAsNew(all) : all;
    });
    const { id } = await app.start('flow', []);
    for (const number of numbers) await app.signal(id, 'next', number);
    expect(await app.result(id)).toEqual(numbers);
  });

  it('works through a long queue of signals in order, across apps, and reads each a bounded number of times', async () => {
    const source = await fleetStore();
    let eventsRead = 0;
    const store = {
      async open(options) {
        const opened = await source.open(options);
        const events = opened.events.bind(opened);
        opened.events = async (...page) => {
          const found = await events(...page);
          eventsRead += found.length;
          return found;
        };
        return opened;
      },
    };
    const numbers = Array.from({ length: 150 }, (_, index) => index);
    let reached = 0;
    const flow = async (seen, wf) => {
      reached = seen.length;
      if (seen.length % 100 === 0) await wf.waitFor('go');
      // The second wait takes its signal too, and the generation ends before the code sees that.
      const all = [...seen, await Promise.race([wf.waitFor('next'), wf.waitFor('next')])];
      return all.length < numbers.length ? wf.continueAsNew(all) : all;
    };
    const first = await testApp({ pool, store, workflows: { flow } });
    const { id } = await first.start('flow', []);
    await reaches(first, id, 'waiting');
    for (const number of numbers.slice(0, 140)) await first.signal(id, 'next', number);
    eventsRead = 0;
    await first.signal(id, 'go');
    await eventually(() => expect(reached).toBe(100));
    expect(eventsRead).toBeLessThan(5 * numbers.length);
    expect(await first.signal(id, 'next', 'late', { wait: 'next#40@100' })).toBe(false);
    await first.close();
    const second = await testApp({ pool, store, workflows: { flow } });
    for (const number of numbers.slice(140)) await second.signal(id, 'next', number);
    expect(await second.signal(id, 'go', 0, { wait: 'go@100' })).toBe(true);
    expect(await second.result(id)).toEqual(numbers);
  });

  it('keeps the outcome of a step that was not awaited from the next step of that name', async () => {
    const { deploy, journal } = await newSite();
    const app = await deploy(async (label, wf) => {
      const step = wf.step('work', 'act', journal.act(label, { until: journal.gate(label) }));
      return label === 'old' ? wf.continueAsNew('new') : step;
    });
    const { id } = await app.start('flow', 'old');
    await journal.has('new');
    const finished = once(app, 'finished');
    journal.open('old');
    await finished;
    journal.open('new');
    expect(await app.result(id)).toBe('new');
  });

  it('can be cancelled though it never waits, and parks if it is not returned', async () => {
    const { deploy } = await newSite();
    const app = await deploy((returns, wf) => (returns ? wf.continueAsNew(true) : void wf.continueAsNew()));
    const [endless, forgotten] = [await app.start('flow', true), await app.start('flow', false)];
    expect((await reaches(app, forgotten.id, 'parked')).error.message).toMatch(/did not return/);
    await app.cancel(endless.id);
    await reaches(app, endless.id, 'cancelled');
  });
});

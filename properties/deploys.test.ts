// Generates a workflow and a change to its code, and deploys the change while instances are open.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { fleetStore } from '../src/durable/fixtures/fleet.js';
import { eventually, filePool, newJournal, reaches } from '../src/durable/fixtures/harness.js';
import { openDurable, versions } from '../src/durable/index.js';
import { propertySettings } from './settings.js';

interface Command {
  type: 'step' | 'map' | 'sleep' | 'memo' | 'mistake';
  name: string;
}

/** The commands of a stage run in parallel. The stages run in order, `rounds` times, and then comes a wait and a last step. */
interface Program {
  stages: Command[][];
  rounds: number;
}

const pool = filePool({ concurrency: 4 });

const commandType = fc.constantFrom('step', 'step', 'step', 'map', 'sleep', 'memo');
const programs = fc.record({
  stages: fc
    .array(fc.array(commandType, { minLength: 1, maxLength: 2 }), { minLength: 2, maxLength: 3 })
    .map((stages) => stages.map((types, at) => types.map((type, index) => ({ type, name: `c${at}${index}` })))),
  rounds: fc.integer({ min: 1, max: 2 }),
});

const ADDED: Command = { type: 'step', name: 'added' };
const CHANGES: Record<string, (stages: Command[][], at: number) => Command[][]> = {
  addStage: (stages, at) => stages.toSpliced(at, 0, [ADDED]),
  addLastStage: (stages) => [...stages, [ADDED]],
  addBeside: (stages, at) => stages.with(at, [...stages[at], ADDED]),
  remove: (stages, at) => stages.with(at, stages[at].slice(1)),
  rename: (stages, at) => stages.with(at, stages[at].with(0, { ...stages[at][0], name: 'renamed' })),
  retype: (stages, at) =>
    stages.with(at, stages[at].with(0, { ...stages[at][0], type: stages[at][0].type === 'step' ? 'map' : 'step' })),
  reorder: (stages) => [...stages.slice(1), stages[0]],
  mistake: (stages, at) => stages.toSpliced(at, 0, [{ type: 'mistake', name: 'mistake' }]),
};
const deploys = fc.tuple(programs, fc.constantFrom(...Object.keys(CHANGES)), fc.nat(2)).map(([before, change, at]) => ({
  before,
  change,
  after: { ...before, stages: CHANGES[change](before.stages, at % before.stages.length) },
}));

function workflowOf({ stages, rounds }: Program, journal) {
  return async (_, wf) => {
    const input = (name) => journal.act(`${wf.key} ${name}`);
    const UNDO = { compensate: 'undo' };
    const issue = {
      step: (name) => wf.step(name, 'act', input(name), UNDO),
      map: (name) => wf.map(name, 'act', [input(name), input(name)], { ...UNDO, concurrency: 1 }),
      sleep: (name) => wf.sleep(name, 1),
      memo: (name) => wf.memo(name, Math.random),
      mistake: () => wf.no.such.thing,
    };
    for (let round = 0; round < rounds; round++) {
      for (const stage of stages) await Promise.all(stage.map(({ type, name }) => issue[type](name)));
    }
    await wf.waitFor('go');
    await issue.step('last');
  };
}

/** The side effects of one undisturbed run, up to its wait or its mistake, in alphabetical order. */
function effectsOf({ stages, rounds }: Program, end: string[]): string[] {
  const commands = Array(rounds).fill(stages).flat(2);
  const mistake = commands.findIndex(({ type }) => type === 'mistake');
  const effects = (mistake < 0 ? commands : commands.slice(0, mistake)).flatMap(({ type, name }) =>
    Array({ step: 1, map: 2 }[type] ?? 0).fill(name),
  );
  return [...effects, ...(mistake < 0 ? end : [])].sort();
}

/** A compensation's line has the key too, so it would show here. */
const effectsFor = (journal, key: string): string[] =>
  journal
    .lines()
    .filter((line) => line.includes(`${key} `))
    .map((line) => line.replace(`${key} `, ''))
    .sort();

let runs = 0;

/** Each run of a property has a workflow name of its own, so that all can share a store. */
function newRun(store) {
  const name = `flow${runs++}`;
  const open = (workflow) => openDurable({ pool, store, workflows: { [name]: workflow } });
  return { name, open, journal: newJournal() };
}

it('gives each instance the side effects of one version and no others, while old and new processes overlap', async () => {
  const store = await fleetStore();
  const seen = new Set();
  const property = fc.asyncProperty(deploys, fc.boolean(), async ({ before, after, change }, wasPlain) => {
    const { name, open, journal } = newRun(store);
    const [first, second] = [workflowOf(before, journal), workflowOf(after, journal)];
    const ids = [];
    const start = async (app) => ids.push((await app.start(name, 0, { key: `key${ids.length}` })).id);
    await using old = await open(wasPlain ? first : versions({ 1: first }));
    await start(old);
    await reaches(old, ids[0], 'waiting');
    await start(old);
    await using fresh = await open(versions({ 1: first, 2: second }));
    for (const app of [old, fresh, old, fresh]) await start(app);
    await old.signal(ids[1], 'go');
    await old.close();
    await start(fresh);
    for (const id of ids) await fresh.signal(id, 'go');
    for (const [index, id] of ids.entries()) {
      const { version = 1, state } = await eventually(async () => {
        const status = await fresh.status(id);
        expect(['completed', 'parked', 'failed']).toContain(status.state);
        return status;
      });
      if (index === 0 || index === ids.length - 1) expect(version).toBe(index === 0 ? 1 : 2);
      expect(state).toBe(version === 2 && change === 'mistake' ? 'parked' : 'completed');
      expect(effectsFor(journal, `key${index}`)).toEqual(effectsOf(version === 1 ? before : after, ['last']));
      seen.add(version);
    }
  });
  await fc.assert(property, propertySettings(6));
  expect(seen.size).toBe(2);
}, 0);

it('parks without a side effect when the code of a version is changed in place, and goes on when it is put back', async () => {
  const store = await fleetStore();
  const property = fc.asyncProperty(deploys, async ({ before, after }) => {
    const { name, open, journal } = newRun(store);
    const deploy = (program) => open(versions({ 1: workflowOf(program, journal) }));
    await using original = await deploy(before);
    const { id } = await original.start(name, 0, { key: 'key' });
    await eventually(async () => expect((await original.status(id)).waitingFor).toMatchObject([{ name: 'go' }]));
    await original.close();

    await using changed = await deploy(after);
    await changed.signal(id, 'go');
    await eventually(async () => expect(['parked', 'completed', 'failed']).toContain((await changed.status(id)).state));
    expect([(await changed.status(id)).state, effectsFor(journal, 'key')]).toEqual(['parked', effectsOf(before, [])]);
    await changed.close();

    await using restored = await deploy(before);
    await restored.result(id);
    expect(effectsFor(journal, 'key')).toEqual(effectsOf(before, ['last']));
  });
  await fc.assert(property, propertySettings(12));
}, 0);

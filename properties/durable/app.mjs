// Runs generated programs on the built package: `app.mjs <store> <plan file>`. It says what was accepted as it goes.
import { readFileSync } from 'node:fs';
import { createPool } from 'skua';
import { openDurable, versions } from 'skua/durable';

const [store, planFile] = process.argv.slice(2);
const { runs, accepted, signalled } = JSON.parse(readFileSync(planFile, 'utf8'));
const say = (value) => console.log(JSON.stringify(value));
const UNDO = { compensate: 'undo' };

/** A program's value does not depend on timing, although its races and memos do. */
async function interpret(node, wf) {
  /** Records the value. If a replay came up with another, the two differ. */
  const stable = async (value) =>
    JSON.stringify(value) === (await wf.step('witness', 'work', { value: JSON.stringify(value) }));
  const branches = () => node.of.map((branch) => interpret(branch, wf));
  switch (node.type) {
    case 'step':
      return wf.step(node.name, 'work', node, UNDO).catch(({ message }) => message);
    case 'sleep':
      return wf.sleep(node.name, node.ms);
    case 'signal':
      return wf.waitFor('go');
    case 'timeout':
      return wf.waitFor('never', { timeoutMs: node.ms, fallback: 'nobody' });
    case 'memo':
      return stable(await wf.memo(node.name, Math.random));
    case 'map':
      return (await wf.map(node.name, 'work', node.of, { ...UNDO, onError: 'collect', concurrency: 2 })).map(
        (one) => one.value,
      );
    case 'child':
      return wf.child(node.name, 'program', { body: node.of[0] });
    case 'rounds':
      return wf.child(node.name, 'rounds', { ms: node.ms, done: [] });
    case 'all':
      return Promise.all(branches());
    case 'race': {
      const started = branches();
      const winner = await Promise.race(started.map((branch, index) => branch.then(() => index)));
      return [await stable(winner), await Promise.all(started)];
    }
    default: {
      const values = [];
      for (const branch of node.of) values.push(await interpret(branch, wf));
      return values;
    }
  }
}

async function program({ body, throws }, wf) {
  const value = await interpret(body, wf);
  if (throws) throw new Error(JSON.stringify([value]));
  return value;
}

async function rounds({ ms, done }, wf) {
  const all = [...done, await wf.step('round', 'work', { value: done.length, ms })];
  return all.length < 3 ? wf.continueAsNew({ ms, done: all }) : all;
}

// The property kills far more often than a real job is allowed to die.
const pool = createPool(new URL('./tasks.mjs', import.meta.url), { threads: 2, concurrency: 2, maxAttempts: 1000 });
const app = await openDurable({ pool, store, workflows: { program, strict: versions({ 1: program }), rounds } });
app.on('finished', () => say({}));
app.on('parked', ({ error }) => {
  throw error;
});

async function submit({ job, signals, ...input }, index) {
  const id =
    accepted[index] ??
    (await (job ? app.enqueue('work', job) : app.start(index % 2 ? 'strict' : 'program', input, { key: `${index}` })))
      .id;
  say({ index, id });
  for (let sent = signalled[index] ?? 0; sent < signals; sent++) {
    await app.signal(id, 'go', 'went');
    say({ index, sent: sent + 1 });
  }
  return id;
}

const ids = [];
for (const [index, run] of runs.entries()) ids.push(await submit(run, index));
const results = await Promise.all(
  ids.map((id) =>
    app.result(id).then(
      (value) => ({ value }),
      ({ message }) => ({ message }),
    ),
  ),
);
await app.close();
say({ results });

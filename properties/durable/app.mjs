// Runs generated programs on the built package: `app.mjs <plan file> <path>`, or `<plan file> <url> <schema>`.
// It says what was accepted as it goes.
import { AsyncLocalStorage } from 'node:async_hooks';
import { readFileSync, writeFileSync } from 'node:fs';
import { createPool } from 'skua';
import { openDurable, versions } from 'skua/durable';

const [planFile, location, schema] = process.argv.slice(2);
const store = schema ? (await import('skua/postgres')).postgres(location, { schema, leaseMs: 10_000 }) : location;
const { runs, accepted, signalled, journal, fromWeb } = JSON.parse(readFileSync(planFile, 'utf8'));
const say = (value) => console.log(JSON.stringify(value));
const callers = new AsyncLocalStorage();
const QUEUED = 24;
const UNDO = { compensate: 'undo' };

/** A program's value does not depend on timing, although its races and memos do. */
async function interpret(node, wf) {
  /** Records the value. If a replay came up with another, the two differ. */
  const stable = async (value) =>
    JSON.stringify(value) === (await wf.step('witness', 'work', { value: JSON.stringify(value) }));
  const branches = () => node.of.map((branch) => interpret(branch, wf));
  switch (node.type) {
    case 'step':
      return wf.step(node.name, 'work', node, { ...UNDO, ...node.options }).catch(({ message }) => message);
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

/** Fails in a child of a child, so that one retry has to reach all three. */
function mendable({ depth = 2 }, wf) {
  return depth > 0 ? wf.child('part', 'mendable', { depth: depth - 1 }) : wf.step('mend', 'mendable');
}

/** Takes one signal in each generation, and says whether the first process that sent all of its own had each taken once. */
async function queue({ seen = [] }, wf) {
  if (seen.length === 0) await wf.waitFor('sent');
  const { sender, position } = await wf.waitFor('next');
  if (position % 6 === 0) await wf.step('round', 'work', { value: position });
  if (position < QUEUED - 1) return wf.continueAsNew({ seen: [...seen, { sender, position }] });
  const own = seen.filter((signal) => signal.sender === sender);
  return own.length === position && own.every((signal, index) => signal.position === index);
}

// The property kills far more often than a real job is allowed to die.
const pool = createPool(new URL('./tasks.mjs', import.meta.url), {
  threads: 2,
  concurrency: 2,
  maxAttempts: 1000,
  retryBudget: false,
  workerData: new Int32Array(new SharedArrayBuffer(8)),
  context: { capture: () => callers.getStore() },
});
const workflows = { program, strict: versions({ 1: program }), rounds, mendable, queue };
const app = await openDurable({ pool, store, workflows });
app.on('finished', () => say({}));
app.on('parked', ({ error }) => {
  throw error;
});

async function startQueue(key) {
  const started = await app.start('queue', {}, { key });
  const signals = Array.from({ length: QUEUED }, (_, position) => ({ sender: process.pid, position }));
  await Promise.all(signals.map((signal) => app.signal(started.id, 'next', signal)));
  await app.signal(started.id, 'sent');
  return started;
}

/** Gives the ids of what one of the plan's runs stands for. */
async function add({ job, many, task, workflow, body, throws }, index) {
  if (job) return [await app.enqueue('work', job, job.options)];
  if (workflow === 'queue') return [await startQueue(`${index}`)];
  if (workflow) return [await app.start(workflow, { body, throws }, { key: `${index}` })];
  if (task === 'paused') await app.pauseTask(task);
  if (task) return [await app.enqueue(task)];
  async function* slowly() {
    for (const input of many) {
      yield input;
      if (input.value % 4 === 0) say({});
      await new Promise(setImmediate);
    }
  }
  return app.enqueueMany('work', slowly(), {
    key: (_, position) => `many-${position}`,
    limit: ({ options }) => options.limit,
    affinity: ({ options }) => options.affinity,
  });
}

async function submit(run, index) {
  const ids = accepted[index] ?? (await callers.run(`caller ${index}`, add, run, index)).map(({ id }) => id);
  say({ index, ids });
  for (let sent = signalled[index] ?? 0; sent < run.signals; sent++) {
    await app.signal(ids[0], 'go', 'went');
    say({ index, sent: sent + 1 });
  }
  return ids;
}

async function outcomeOf(id) {
  const outcome = await app.result(id).then(
    (value) => ({ value }),
    ({ message }) => ({ message }),
  );
  if (outcome.message === 'not mended') {
    writeFileSync(`${journal}.mended`, '');
    await app.retry(id);
    return outcomeOf(id);
  }
  const { kind, progress } = await app.status(id);
  return kind === 'job' ? { ...outcome, progress } : outcome;
}

const ids = [];
for (const [index, run] of runs.entries()) ids.push(...(await submit(run, index)));
writeFileSync(`${journal}.resumed`, '');
await app.resumeTask('paused');
const results = await Promise.all(ids.map(outcomeOf));
await Promise.all(fromWeb.map((id) => app.result(id)));
await app.close();
say({ results });

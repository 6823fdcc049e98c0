import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, readFileSync, watch, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { scratchFiles } from '../src/durable/fixtures/scratch.js';
import { QUICK_WASM } from '../src/durable/fixtures/wasm-flag.js';
import { attach } from '../src/durable/index.js';
import { Database } from '../src/durable/store/sqlite/database.js';
import { stepKey } from '../src/durable/workflows/log.js';
import { kill, runs } from './durable/programs.js';
import { propertySettings } from './settings.js';

const KILLS_PER_RUN = 10;
const APP = fileURLToPath(new URL('./durable/app.mjs', import.meta.url));
const wasmDriver = createRequire(import.meta.url).resolve('node-sqlite3-wasm');
const newFile = scratchFiles();

/** One store, and the processes that take it one after another. */
class Lives {
  store = newFile();
  journal = newFile();
  accepted = {};
  signalled = {};
  /** The ids of the jobs that this process has submitted through `attach`, each with its position as its input. */
  fromWeb = [];
  #web;

  constructor(runs) {
    this.runs = runs;
    writeFileSync(this.journal, '');
  }

  /** Gives the results, if the process got that far. */
  async live(death) {
    const plan = `${this.journal}.plan`;
    writeFileSync(plan, JSON.stringify(this));
    const env = { ...process.env, JOURNAL: this.journal };
    const child = spawn(process.execPath, [QUICK_WASM, APP, this.store, plan], {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
      timeout: 600_000,
    });
    const ended = once(child, 'close');
    const strike = () => setTimeout(() => child.kill('SIGKILL'), death.ms);
    const opening = death?.lines === 0 ? watch(dirname(this.store)).once('change', strike) : undefined;
    let lines = 0;
    let results: unknown;
    const submitting = [];
    for await (const line of createInterface(child.stdout)) {
      const said = JSON.parse(line);
      const news = !said.ids || this.accepted[said.index] === undefined;
      if (said.ids) this.accepted[said.index] = said.ids;
      if (said.sent) this.signalled[said.index] = said.sent;
      results ??= said.results;
      if (news && ++lines === death?.lines) strike();
      // These calls are under way when the kill comes.
      if (news && lines > death?.lines - 3 && lines <= death.lines) submitting.push(this.#submit());
    }
    opening?.close();
    const [code, signal] = await ended;
    await Promise.all(submitting);
    expect(code === 0 || (death && signal === 'SIGKILL'), `ended with ${code ?? signal}`).toBe(true);
    return results;
  }

  async #submit() {
    const position = this.fromWeb.push(undefined) - 1;
    this.#web ??= attach(this.store);
    this.fromWeb[position] = (await (await this.#web).enqueue('fromWeb', position)).id;
  }

  async resultsFromWeb() {
    await using web = await (this.#web ?? attach(this.store));
    return await Promise.all(this.fromWeb.map((id) => web.result(id)));
  }

  /** The tasks that have started, as their key and a note. */
  starts() {
    return readFileSync(this.journal, 'utf8')
      .split('\n')
      .slice(0, -1)
      .map((line) => line.split(' '));
  }

  /** Reads a copy, so that recovery is left to the next process. */
  read() {
    if (!existsSync(this.store)) return { runs: [], recorded: [] };
    const path = `${this.journal}.copy`;
    for (const suffix of ['', '-wal'])
      if (existsSync(this.store + suffix)) copyFileSync(this.store + suffix, path + suffix);
    const database = new Database({ path, create: false, wasmDriver }, true);
    const ask = (method, ...args) => database.answer([{ number: 1, method, args }]).replies[0].value;
    const runs = ask('list', { kinds: ['job', 'workflow'], order: 'oldest', limit: 10_000 }).map((run) => ({
      ...run,
      events: ask('events', run.id, 0, 10_000),
    }));
    database.close();
    const outcomes = ({ id, name, events, generation = 0 }) => [
      // The history of an earlier generation is gone, and had one step at most.
      ...Array.from({ length: generation }, (_, earlier) => stepKey({ id, ref: '1:round', generation: earlier })),
      ...events
        .filter(({ type }) => type === 'completed' || (type === 'failed' && name !== 'mendable'))
        .map(({ ref }) => stepKey({ id, ref, generation })),
    ];
    const end = ({ id, kind, name, key = id, state, finishedAt }) =>
      finishedAt && !(name === 'mendable' && state === 'failed') ? [kind === 'job' ? key : id] : [];
    return { runs, recorded: runs.flatMap((run) => [...outcomes(run), ...end(run)]) };
  }
}

/** A failed instance has undone each step of its own that succeeded, last first; any other has undone nothing. */
function expectCompensated({ id, state, events }, starts) {
  const steps = new Set(
    events.filter(({ type, ref }) => type === 'step' && !ref.endsWith(':witness')).map(({ ref }) => ref),
  );
  const succeeded = events.filter(({ type, ref }) => type === 'completed' && steps.has(ref));
  const undone = starts.filter(([key, note]) => key.startsWith(`${id}/`) && note === 'undo').map(([key]) => key);
  expect([...new Set(undone)]).toEqual(
    state === 'failed' ? succeeded.map(({ ref }) => `${id}/undo-${ref}`).reverse() : [],
  );
}

it('survives SIGKILL at random points: nothing accepted is lost, no result changes, no recorded step runs again', async () => {
  const totals = { kills: 0, recorded: 0, repeated: 0 };
  const deaths = fc.array(kill, { minLength: KILLS_PER_RUN, maxLength: KILLS_PER_RUN });
  const property = fc.asyncProperty(runs, deaths, async (runs, deaths) => {
    const expected = await new Lives(runs).live();
    const lives = new Lives(runs);
    let recorded = new Set();
    for (const death of [...deaths, undefined]) {
      const startedBefore = lives.starts().length;
      const results = await lives.live(death);
      if (results || !death) expect(results).toEqual(expected);
      else totals.kills++;
      expect(
        lives
          .starts()
          .slice(startedBefore)
          .filter(([key]) => recorded.has(key)),
      ).toEqual([]);
      const found = lives.read();
      const now = new Set(found.recorded);
      expect([now.size, [...recorded].filter((key) => !now.has(key))]).toEqual([found.recorded.length, []]);
      expect(found.runs.map(({ id }) => id)).toEqual(expect.arrayContaining(Object.values(lives.accepted).flat()));
      recorded = now;
    }
    const starts = lives.starts();
    const ours = new Set(Object.values(lives.accepted).flat());
    const stored = lives.read().runs;
    expect(starts.filter(([, note]) => note === 'crowded' || note === 'early')).toEqual([]);
    expect([expected[0].value, expected[runs[1].many.length + 1].value]).toEqual(['caller 0', 'caller 2']);
    expect(stored.filter(({ key }) => key?.startsWith('many-'))).toHaveLength(runs[1].many.length);
    expect(stored.filter(({ name }) => name === 'fromWeb')).toHaveLength(lives.fromWeb.length);
    expect(await lives.resultsFromWeb()).toEqual([...lives.fromWeb.keys()]);
    for (const run of stored) if (ours.has(run.id) || run.state === 'completed') expectCompensated(run, starts);
    expect(JSON.stringify(expected)).not.toContain('false');
    totals.recorded += recorded.size;
    totals.repeated += starts.length - new Set(starts.map(([key]) => key)).size;
  });
  // A kill's exact moment cannot be repeated, so shrinking would only lose the failure.
  await fc.assert(property, { ...propertySettings(1), endOnFailure: true, unbiased: true });
  expect(totals.kills).toBeGreaterThan(0);
  console.log(
    `${totals.kills} kills, ${totals.recorded} recorded outcomes, ${totals.repeated} unrecorded attempts run again`,
  );
}, 0);

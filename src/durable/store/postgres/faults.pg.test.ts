import { once } from 'node:events';
import { expect, it, onTestFinished, vi } from 'vitest';
import { openDurable } from '../../index.js';
import { useDatabase } from './fixtures/database.js';
import { Fleet } from './fixtures/fleet.js';
import { PATIENCE } from './fixtures/runs.js';

const database = await useDatabase();
const WAVES = 5;
const JOBS_PER_WAVE = 3600;
const FLOWS_PER_WAVE = 400;
const STEPS = ['first', 'parts[0]', 'parts[1]', 'last'];

async function setUp() {
  const schema = database.newSchema();
  const fleet = new Fleet(database.url, schema);
  onTestFinished(() => fleet.destroy());
  const open = async () => {
    const app = await openDurable({ store: database.source(schema) });
    onTestFinished(() => app.close());
    return app.on('error', (error) => expect(error).toMatchObject({ code: 'SKUA_STORE_UNAVAILABLE' }));
  };
  return { schema, fleet, open };
}

it('finishes 20,000 jobs and workflows once each, through kills, a pause and a database restart', async () => {
  const { schema, fleet, open } = await setUp();
  const [killed, paused, steady] = await Promise.all([fleet.join(), fleet.join(), fleet.join()]);
  const app = await open();
  // The database's own witness of every ack that finished a job or an instance.
  await database.sql(`
    CREATE TABLE ${schema}.witness (id text);
    CREATE FUNCTION ${schema}.witness() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO ${schema}.witness VALUES (NEW.id); RETURN NULL; END';
    CREATE TRIGGER witness AFTER UPDATE ON ${schema}.runs FOR EACH ROW
      WHEN (NEW.finished_at IS NOT NULL) EXECUTE FUNCTION ${schema}.witness()`);

  const jobs: string[] = [];
  const flows: string[] = [];
  async function submitWave(wave: number) {
    const range = (size: number) => Array.from({ length: size }, (_, index) => wave * size + index);
    await Promise.all([
      ...range(JOBS_PER_WAVE).map(async (n) => {
        jobs[n] = (await app.enqueue('square', { n }, n % 10 === 0 ? { key: `job ${n}` } : {})).id;
      }),
      ...range(FLOWS_PER_WAVE).map(async (n) => {
        flows[n] = (await app.start('chain', n)).id;
        if (n % 5 === 2) await app.signal(flows[n], 'bonus', n);
      }),
    ]);
  }
  const until = (condition: () => boolean | Promise<boolean>) =>
    vi.waitUntil(condition, { ...PATIENCE, interval: 100 });

  fleet.strike(killed, 'SIGKILL');
  await Promise.all([once(killed, 'exit'), submitWave(0)]);
  const successor = await fleet.join();

  fleet.strike(paused, 'SIGSTOP');
  await submitWave(1);
  await until(() => !fleet.isStrikePending());
  await submitWave(2);
  // What the paused process holds can only be finished by the others, after its lease.
  await Promise.all([...jobs, ...flows].map((id) => app.result(id)));
  paused.kill('SIGCONT');

  const before = fleet.finished().length;
  const submitting = submitWave(3);
  await until(() => fleet.finished().length > before + 200);
  await database.goAway();
  await database.comeBack();
  await submitting;

  fleet.strike(steady, 'SIGKILL');
  await Promise.all([once(steady, 'exit'), submitWave(4)]);
  const survivors = [paused, successor, await fleet.join()];

  const jobResults = await Promise.all(jobs.map((id) => app.result(id)));
  const flowResults = await Promise.all(flows.map((id) => app.result(id)));
  const { staleAcks } = await fleet.stats(paused);
  expect(await Promise.all(survivors.map((member) => fleet.leave(member)))).toEqual([0, 0, 0]);

  // Every result is right.
  expect(new Set([...jobs, ...flows]).size).toBe(WAVES * (JOBS_PER_WAVE + FLOWS_PER_WAVE));
  expect(jobResults.map(({ value }) => value)).toEqual(jobs.map((_, n) => n * n));
  expect(flowResults).toMatchObject(
    flows.map((_, n) => ({
      steps: STEPS.map((_, step) => ({ value: (n + step) ** 2 })),
      bonus: n % 5 === 2 ? n : 0,
      child: n % 5 === 3 ? -n : 0,
    })),
  );
  // Each step has one outcome, which is the one that its workflow and the later steps saw.
  const histories = await Promise.all(flows.map((id) => app.history(id)));
  histories.forEach((history, n) => {
    const { steps } = flowResults[n];
    const outcomes = history.filter(({ type, event }) => type === 'step' && event !== 'started');
    expect(outcomes.map(({ name, result }) => [name, result.nonce]).sort()).toEqual(
      STEPS.map((name, step) => [name, steps[step].nonce]).sort(),
    );
    expect(steps[3].after).toBe(steps[0].nonce);
  });

  // Nothing was acked twice, by the database's account or by the members', and nothing is left over.
  const children = histories.flat().flatMap(({ event, childId }) => (event === 'started' && childId ? [childId] : []));
  expect(children).toHaveLength(flows.length / 5);
  const witnessed = (await database.sql(`SELECT id FROM ${schema}.witness`)).map(({ id }) => id);
  expect(witnessed.sort()).toEqual([...jobs, ...flows, ...children].sort());
  const finished = fleet.finished();
  expect(new Set(finished).size).toBe(finished.length);
  expect(await database.sql(`SELECT id FROM ${schema}_boss.job`)).toEqual([]);
  const stats = await app.stats();
  expect(stats).toMatchObject({
    completed: jobs.length + flows.length * STEPS.length,
    jobs: { completed: jobs.length },
    instances: { completed: flows.length + children.length },
    ...{ queued: 0, running: 0, failed: 0, deadLetters: 0 },
  });

  // The faults did bite.
  expect(stats.redelivered).toBeGreaterThan(0);
  expect(staleAcks).toBeGreaterThan(0);
}, 480_000);

it('refuses the history of a process that was paused in the middle of a turn', async () => {
  const { fleet, open } = await setUp();
  const app = await open();
  const paused = await fleet.join({ FREEZES: '1' });
  const { id } = await app.start('freeze', undefined);
  await vi.waitUntil(async () => (await app.status(id)).state === 'running', PATIENCE);
  const other = await fleet.join();
  expect(await app.result(id)).toBe(other.pid);

  paused.kill('SIGCONT');
  await vi.waitUntil(async () => (await fleet.stats(paused)).staleAcks > 0, PATIENCE);
  expect(await fleet.leave(paused)).toBe(0);
  expect(await app.history(id)).toMatchObject([{ event: 'started' }, { event: 'completed', result: other.pid }]);
  expect(fleet.finished()).toEqual([id]);
});

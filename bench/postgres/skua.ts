// skua as a user has it: the built package, with default options, and a pool with a thread for each core.
import { setTimeout } from 'node:timers/promises';
import type { Pool } from 'skua';
import { type DurableApp, openDurable, type WorkflowContext } from 'skua/durable';
import { postgres } from 'skua/postgres';
import type { Backlog } from './bare.js';
import type { Cost, Site } from './site.js';
import type * as tasks from './tasks.js';

export type Tasks = typeof tasks;

const workflows = {
  async steps(count: number, wf: WorkflowContext<Tasks>): Promise<void> {
    for (let step = 0; step < count; step++) await wf.step('step', 'noop');
  },
};

type App = DurableApp<Tasks, typeof workflows>;

/** Long enough for the worker to have gone back to sleep. */
const IDLE_MS = 10;

/** Gives `use` an app that only submits, and a way to start one that works. */
function withApps<T>(
  site: Site,
  pool: Pool<Tasks>,
  use: (front: App, startWorker: () => Promise<App>) => Promise<T>,
): Promise<T> {
  return site.withSchema(async (schema) => {
    const store = postgres(site.url, { schema });
    const apps: App[] = [await openDurable({ store, workflows })];
    try {
      return await use(apps[0], async () => apps[apps.push(await openDurable({ pool, store, workflows })) - 1]);
    } finally {
      await Promise.all(apps.map((app) => app.close()));
    }
  });
}

/** Submits everything, and then times a worker from its opening to the last ack. */
function backlog(
  site: Site,
  pool: Pool<Tasks>,
  runs: number,
  units: number,
  submit: (app: App) => Promise<unknown>,
): Promise<Backlog> {
  return withApps(site, pool, async (front, startWorker) => {
    const enqueue = await site.measure(runs * units, () =>
      Promise.all(Array.from({ length: runs }, () => submit(front))),
    );
    const worker = await startWorker();
    let left = runs;
    const drained = new Promise<void>((resolve, reject) => {
      worker.on('error', reject).on('finished', ({ kind, state }) => {
        if (state !== 'completed') reject(new Error(`A ${kind} ended as ${state}`));
        if (kind !== 'step' && --left === 0) resolve();
      });
    });
    return { enqueue, drain: await site.measure(runs * units, () => drained) };
  });
}

export function noopBacklog(site: Site, pool: Pool<Tasks>, jobs: number): Promise<Backlog> {
  return backlog(site, pool, jobs, 1, (app) => app.enqueue('noop'));
}

export function burnBacklog(site: Site, pool: Pool<Tasks>, jobs: number, rounds: number): Promise<Backlog> {
  return backlog(site, pool, jobs, 1, (app) => app.enqueue('burn', rounds));
}

/** The costs are for each step. */
export function stepBacklog(site: Site, pool: Pool<Tasks>, instances: number, steps: number): Promise<Backlog> {
  return backlog(site, pool, instances, steps, (app) => app.start('steps', steps));
}

/** One job at a time into an idle worker, from an app with connections of its own. */
export function trickle(site: Site, pool: Pool<Tasks>, jobs: number): Promise<{ waitsMs: number[]; cost: Cost }> {
  return withApps(site, pool, async (front, startWorker) => {
    const worker = await startWorker();
    const sent: { id: string; at: number }[] = [];
    const cost = await site.measure(jobs, async () => {
      while (sent.length < jobs) {
        await setTimeout(IDLE_MS);
        const finished = new Promise((resolve) => worker.once('finished', resolve));
        const at = Number(process.hrtime.bigint()) / 1e6;
        sent.push({ at, ...(await front.enqueue('startedAt')) });
        await finished;
      }
    });
    return { cost, waitsMs: await Promise.all(sent.map(async ({ id, at }) => (await front.result<number>(id)) - at)) };
  });
}

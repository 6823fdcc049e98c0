// skua as a user has it: the built package, with default options, and a pool with a thread for each core.
import { setTimeout } from 'node:timers/promises';
import type { Pool } from 'skua';
import { type DurableApp, openDurable, type WorkflowContext } from 'skua/durable';
import { postgres } from 'skua/postgres';
import type { Backlog } from './bare.js';
import { type Chains, type ChainsOptions, measureChains } from './chains.js';
import type { Cost, Site } from './site.js';
import type * as tasks from './tasks.js';

export type Tasks = typeof tasks;

const workflows = {
  async chain(steps: number, wf: WorkflowContext<Tasks>): Promise<number> {
    let count = 0;
    for (let step = 0; step < steps; step++) count = await wf.step('step', 'increment', count);
    return count;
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
  submit: (app: App) => Promise<unknown>,
): Promise<Backlog> {
  return withApps(site, pool, async (front, startWorker) => {
    const enqueue = await site.measure(runs, () => Promise.all(Array.from({ length: runs }, () => submit(front))));
    const worker = await startWorker();
    let left = runs;
    const drained = new Promise<void>((resolve, reject) => {
      worker.on('error', reject).on('finished', ({ kind, state }) => {
        if (state !== 'completed') reject(new Error(`A ${kind} ended as ${state}`));
        if (--left === 0) resolve();
      });
    });
    return { enqueue, drain: await site.measure(runs, () => drained) };
  });
}

export function noopBacklog(site: Site, pool: Pool<Tasks>, jobs: number): Promise<Backlog> {
  return backlog(site, pool, jobs, (app) => app.enqueue('noop'));
}

export function burnBacklog(site: Site, pool: Pool<Tasks>, jobs: number, rounds: number): Promise<Backlog> {
  return backlog(site, pool, jobs, (app) => app.enqueue('burn', rounds));
}

export function skuaChains(site: Site, pool: Pool<Tasks>, options: ChainsOptions): Promise<Chains> {
  return withApps(site, pool, async (_, startWorker) => {
    const app = await startWorker();
    return measureChains(site, options, async (steps) => app.result<number>((await app.start('chain', steps)).id));
  });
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

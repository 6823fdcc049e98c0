// pg-boss by itself, used as fast as it can be: batched inserts, fresh statistics, and no pause between fetches.
import { PgBoss } from 'pg-boss';
import type { Cost, Site } from './site.js';

export interface Backlog {
  enqueue: Cost;
  drain: Cost;
}

export interface BareOptions {
  jobs: number;
  batchSize: number;
  /** How many batches are under way at once. */
  loops: number;
  work(): unknown;
}

const QUEUE = 'bench';

export function bareBacklog(site: Site, { jobs, batchSize, loops, work }: BareOptions): Promise<Backlog> {
  return site.withSchema(async (schema) => {
    const boss = await new PgBoss({ connectionString: site.url, schema }).start();
    const inLoops = (loop: () => Promise<void>) => () => Promise.all(Array.from({ length: loops }, loop));
    let sent = 0;
    let completed = 0;

    async function send(): Promise<void> {
      while (sent < jobs) {
        const batch = Array.from({ length: Math.min(batchSize, jobs - sent) }, () => ({ data: { n: sent++ } }));
        await boss.insert(QUEUE, batch);
      }
    }

    async function drain(): Promise<void> {
      for (
        let batch = await boss.fetch(QUEUE, { batchSize });
        batch.length > 0;
        batch = await boss.fetch(QUEUE, { batchSize })
      ) {
        for (const _ of batch) work();
        const { affected } = await boss.complete(QUEUE, batch);
        completed += affected;
      }
    }

    try {
      await boss.createQueue(QUEUE);
      const enqueue = await site.measure(jobs, inLoops(send));
      await site.analyse(`${schema}.job_common`);
      const backlog = { enqueue, drain: await site.measure(jobs, inLoops(drain)) };
      if (completed !== jobs) throw new Error(`pg-boss completed ${completed} of ${jobs} jobs`);
      return backlog;
    } finally {
      await boss.stop({ graceful: false });
    }
  });
}

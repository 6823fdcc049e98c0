import fc from 'fast-check';
import { it, vi } from 'vitest';
import { scratchFiles } from '../src/durable/fixtures/scratch.js';
import { useDatabase } from '../src/durable/store/postgres/fixtures/database.js';
import { PATIENCE } from '../src/durable/store/postgres/fixtures/runs.js';
import type { StoreUnderTest } from './durable/lives.js';
import { expectSurvival, kills } from './durable/survival.js';

const database = await useDatabase();
const newFile = scratchFiles();

function newStore(): StoreUnderTest {
  const schema = database.newSchema();
  const url = `${database.url}${database.url.includes('?') ? '&' : '?'}application_name=${schema}`;
  const isConnected = async () =>
    (await database.sql('SELECT FROM pg_stat_activity WHERE application_name = $1', [schema])).length > 0;
  const exists = async () => (await database.sql('SELECT FROM pg_namespace WHERE nspname = $1', [schema])).length > 0;
  return {
    location: database.source(schema),
    args: [url, schema],

    async whenOpening(callback, signal) {
      await vi.waitUntil(async () => signal.aborted || isConnected(), PATIENCE);
      if (!signal.aborted) callback();
    },

    /**
     * The server may still commit what the process had sent, so this waits for its sessions to end. It then ages the
     * leases that the process left, which saves ten seconds for each kill. The store has to find and recover them itself.
     */
    async afterExit() {
      await vi.waitUntil(async () => !(await isConnected()), PATIENCE);
      if (!(await exists())) return;
      await database.sql(
        `UPDATE ${schema}_boss.job_common SET heartbeat_on = heartbeat_on - heartbeat_seconds * interval '1s'
         WHERE state = 'active' AND heartbeat_on + heartbeat_seconds * interval '1s' >= now()`,
      );
    },

    async read() {
      if (!(await exists())) return [];
      const store = await database.source(schema).open({ create: false });
      try {
        const runs = await store.list({ kinds: ['job', 'workflow'], order: 'oldest', limit: 10_000 });
        return await Promise.all(runs.map(async (run) => ({ ...run, events: await store.events(run.id, 0, 10_000) })));
      } finally {
        await store.close();
      }
    },
  };
}

/** Only the first process installs the schema, so that one is always killed while it opens the store. */
const whileInstalling = fc.record({ lines: fc.constant(0), ms: fc.integer({ min: 0, max: 200 }) });

it('survives SIGKILL at random points: nothing accepted is lost, no result changes, no recorded step runs again', async () => {
  await expectSurvival({
    newStore,
    newFile,
    kills: fc.tuple(whileInstalling, kills).map(([first, rest]) => [first, ...rest]),
    replayCommand: (seed, runs) => `SKUA_SEED=${seed} SKUA_RUNS=${runs} npm run test:postgres -- properties/durable`,
  });
}, 0);

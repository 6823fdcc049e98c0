import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { defineConfig, type Plugin, type TestProjectInlineConfiguration } from 'vitest/config';
import type { UserConfig } from 'vitest/node';
import { pageSourceVitePlugin } from './scripts/page-source.js';
import { LongFirst } from './scripts/test-order.js';
import { threadSourceVitePlugin } from './scripts/thread-source.js';

const SQLITE_FIXTURE = resolve('src/durable/fixtures/store.js');
const POSTGRES_FIXTURE = resolve('src/durable/store/postgres/fixtures/store.ts');

/** Gives the durable engine's own tests a PostgreSQL store in place of their SQLite one. */
const postgresStorePlugin: Plugin = {
  name: 'postgres-store',
  enforce: 'pre',
  resolveId: (specifier, importer = '') =>
    resolve(importer, '..', specifier) === SQLITE_FIXTURE ? POSTGRES_FIXTURE : undefined,
};

function project(test: TestProjectInlineConfiguration['test'], ...plugins: Plugin[]): TestProjectInlineConfiguration {
  return {
    plugins: [pageSourceVitePlugin, threadSourceVitePlugin, ...plugins],
    esbuild: { target: 'node20' },
    test: { pool: 'forks', testTimeout: 60_000, hookTimeout: 60_000, ...test },
  };
}

const NEEDS_MORE = ['**/node_modules', '**/*.{pg,browser,promtool}.test.ts'];

/** These start a process for each case, which is too slow for `npm test`. */
const PROGRAMS = ['{examples,bench,src/cli}/**/*.test.ts', 'src/**/process{,-death}.test.ts'];

const test: UserConfig = {
  // The other projects are slow, or need other programs or the registry, so they run only when `--project` names them.
  project: 'node',
  // Tests spend about half of their time waiting for timers and for threads to start or die.
  maxWorkers: Math.min(2 * availableParallelism(), 8),
  sequence: { sequencer: LongFirst },
  projects: [
    project({
      name: 'node',
      setupFiles: ['scripts/test-setup.ts'],
      include: ['{src,properties,scripts}/**/*.test.ts'],
      exclude: [...NEEDS_MORE, ...PROGRAMS],
    }),
    project({ name: 'programs', setupFiles: ['scripts/test-setup.ts'], include: PROGRAMS, exclude: NEEDS_MORE }),
    project(
      {
        name: 'postgres',
        include: [
          '{src,properties,bench}/**/*.pg.test.ts',
          'src/durable/*/{jobs,one-victim,daily,workflows,sagas,chains,deploys,operating,schedules,choreography}.test.ts',
        ],
        testTimeout: 120_000,
      },
      postgresStorePlugin,
    ),
    project({ name: 'browser', include: ['src/**/*.browser.test.ts'], expect: { poll: { timeout: 30_000 } } }),
    project(
      {
        name: 'browser-postgres',
        include: ['src/**/operating.browser.test.ts'],
        expect: { poll: { timeout: 30_000 } },
      },
      postgresStorePlugin,
    ),
    project({ name: 'promtool', include: ['src/**/*.promtool.test.ts'] }),
    project({
      name: 'consumers',
      include: ['native-free/*.test.ts'],
      globalSetup: ['native-free/pack.ts'],
      testTimeout: 600_000,
      hookTimeout: 600_000,
    }),
  ],
};

export default defineConfig({ test });

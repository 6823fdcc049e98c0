import { resolve } from 'node:path';
import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

const SQLITE_FIXTURE = resolve('src/durable/fixtures/store.js');
const POSTGRES_FIXTURE = resolve('src/durable/store/postgres/fixtures/store.ts');

/** The tests that need a PostgreSQL server, which `npm test` leaves out, and the engine's own tests on that store. */
export default defineConfig({
  ...base,
  plugins: [
    base.plugins,
    {
      name: 'postgres-store',
      enforce: 'pre',
      resolveId: (specifier, importer = '') =>
        resolve(importer, '..', specifier) === SQLITE_FIXTURE ? POSTGRES_FIXTURE : undefined,
    },
  ],
  test: {
    ...base.test,
    include: ['{src,bench}/**/*.pg.test.ts', 'src/durable/{jobs,workflows,sagas,schedules,choreography}.test.ts'],
    exclude: ['**/node_modules'],
    testTimeout: 120_000,
  },
});

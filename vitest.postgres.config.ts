import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

/** The tests that need a PostgreSQL server, which `npm test` leaves out. */
export default defineConfig({
  ...base,
  test: { ...base.test, include: ['{src,bench}/**/*.pg.test.ts'], exclude: ['**/node_modules'], testTimeout: 120_000 },
});

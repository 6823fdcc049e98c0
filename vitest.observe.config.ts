import { defineConfig } from 'vitest/config';
import base from './vitest.config.js';

/** The tests that need Chromium or promtool, which `npm test` leaves out. */
export default defineConfig({
  ...base,
  test: {
    ...base.test,
    include: ['src/**/*.{browser,promtool}.test.ts'],
    exclude: ['**/node_modules'],
    expect: { poll: { timeout: 30_000 } },
  },
});

import { defineConfig } from 'vitest/config';

/** The consumer projects, which install the packed package. `npm test` leaves them out, since they need the registry. */
export default defineConfig({
  test: { include: ['native-free/*.test.ts'], testTimeout: 240_000, hookTimeout: 240_000 },
});

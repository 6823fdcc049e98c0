import { defineConfig } from 'vitest/config';
import { pageSourceVitePlugin } from './scripts/page-source.js';
import { THREAD_PREFIX, threadEntry, threadModule } from './scripts/thread-source.js';

const RESOLVED = `\0${THREAD_PREFIX}`;

export default defineConfig({
  plugins: [
    pageSourceVitePlugin,
    {
      name: 'thread-source',
      enforce: 'pre',
      resolveId: (specifier, importer = '') =>
        specifier.startsWith(THREAD_PREFIX) ? `${RESOLVED}${threadEntry(specifier, importer)}.js` : undefined,
      load: (id) => (id.startsWith(RESOLVED) ? threadModule(id.slice(RESOLVED.length, -'.js'.length)) : undefined),
    },
  ],
  esbuild: { target: 'node20' },
  test: {
    include: ['{src,properties,examples,bench,scripts}/**/*.test.ts'],
    // These need other programs: `npm run test:postgres`, `test:browser` and `test:promtool`.
    exclude: ['**/node_modules', '**/*.pg.test.ts', '**/*.{browser,promtool}.test.ts'],
    pool: 'forks',
    maxWorkers: 2,
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});

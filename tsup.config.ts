import { basename, resolve } from 'node:path';
import type { Plugin } from 'esbuild';
import { defineConfig } from 'tsup';
import { finishBundle, inOneFunction, READABLE } from './scripts/bundle-output.js';
import { pageSourcePlugin } from './scripts/page-source.js';
import { stripAssertionsPlugin } from './scripts/strip-assertions.js';
import { threadSourcePlugin } from './scripts/thread-source.js';

const ENTRIES = {
  index: 'src/index.ts',
  task: 'src/task/index.ts',
  piscina: 'src/piscina/index.ts',
  durable: 'src/durable/index.ts',
  postgres: 'src/durable/store/postgres/index.ts',
  observe: 'src/observe/index.ts',
  testing: 'src/testing/index.ts',
  cli: 'src/cli/main.ts',
};

const ENTRY_NAMES = new Map(Object.entries(ENTRIES).map(([name, file]) => [resolve(file.replace(/ts$/, 'js')), name]));

/** An entry imports another's build instead of carrying a copy of it. */
const sharedEntriesPlugin: Plugin = {
  name: 'shared-entries',
  setup(bundler) {
    const extension = bundler.initialOptions.format === 'cjs' ? 'cjs' : 'js';
    bundler.onResolve({ filter: /\/index\.js$/ }, (found) => {
      const name = ENTRY_NAMES.get(resolve(found.resolveDir, found.path));
      return name === undefined ? undefined : { path: `./${name}.${extension}`, external: true };
    });
  },
};

/** Where `tsc -p tsconfig.types.json` has put each library's declarations. */
const DECLARATIONS = Object.fromEntries(
  Object.entries(ENTRIES)
    .filter(([name]) => name !== 'cli')
    .map(([name, file]) => [name, file.replace(/^src(.*)\.ts$/, '.cache/types$1.d.ts')]),
);

const MODULE_URL_SHIM = { define: { 'import.meta.url': 'moduleFileUrl' }, inject: ['scripts/module-url-shim.ts'] };

export default defineConfig({
  entry: ENTRIES,
  format: ['esm', 'cjs'],
  target: 'node20',
  dts: { entry: DECLARATIONS },
  clean: true,
  splitting: false,
  sourcemap: true,
  removeNodeProtocol: false,
  esbuildOptions: (options, { format }) => Object.assign(options, READABLE, format === 'cjs' && MODULE_URL_SHIM),
  plugins: [
    {
      name: 'finish-bundle',
      renderChunk(printed, { path }) {
        const code = finishBundle(printed);
        return { code: basename(path) === 'index.js' ? inOneFunction(code) : code };
      },
    },
  ],
  esbuildPlugins: [stripAssertionsPlugin, threadSourcePlugin, pageSourcePlugin, sharedEntriesPlugin],
});

import { resolve } from 'node:path';
import type { Plugin } from 'esbuild';
import { defineConfig } from 'tsup';
import { pageSourcePlugin } from './scripts/page-source.js';
import { threadSourcePlugin } from './scripts/thread-source.js';

const CORE = resolve('src/index.js');

/** The other entries import the built core instead of each carrying a copy of it. */
const sharedCorePlugin: Plugin = {
  name: 'shared-core',
  setup(bundler) {
    const path = bundler.initialOptions.format === 'cjs' ? './index.cjs' : './index.js';
    bundler.onResolve({ filter: /\/index\.js$/ }, (found) =>
      resolve(found.resolveDir, found.path) === CORE ? { path, external: true } : undefined,
    );
  },
};

export default defineConfig({
  entry: {
    index: 'src/index.ts',
    piscina: 'src/piscina/index.ts',
    durable: 'src/durable/index.ts',
    postgres: 'src/durable/postgres/index.ts',
    observe: 'src/observe/index.ts',
    cli: 'src/cli/main.ts',
  },
  format: ['esm', 'cjs'],
  target: 'node20',
  dts: true,
  clean: true,
  splitting: false,
  sourcemap: true,
  shims: true,
  removeNodeProtocol: false,
  minify: !process.env.SKUA_READABLE_BUILD,
  esbuildPlugins: [threadSourcePlugin, pageSourcePlugin, sharedCorePlugin],
});

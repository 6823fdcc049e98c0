/** Removes the calls of `src/platform/assert.ts` from a build, with their arguments. */
import { readFile } from 'node:fs/promises';
import type { Plugin } from 'esbuild';

const LABEL = 'ASSERTION';
const IMPORT = /^import \{ assert \} from '\.[\w./]*\/assert\.js';$/m;

/**
 * esbuild's `pure` would keep any argument that reads a property or calls a function, but it drops a labelled statement
 * whole. So each call gets a label, and a call that is not a statement fails the build as a syntax error.
 */
export const stripAssertionsPlugin: Plugin = {
  name: 'strip-assertions',
  setup(bundler) {
    bundler.initialOptions.dropLabels = [LABEL];
    bundler.onLoad({ filter: /\.ts$/, namespace: 'file' }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      if (!IMPORT.test(source)) return undefined;
      return { contents: source.replace(IMPORT, '').replace(/(?<![\w.$#])assert\(/g, `${LABEL}: $&`), loader: 'ts' };
    });
  },
};

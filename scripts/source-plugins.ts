/** Makes the plugins by which `import text from 'name:./file.ts'` gives a module that is generated from that file. */
import { dirname, relative, resolve } from 'node:path';
import type { Plugin } from 'esbuild';

/** Gives the text of the module for the file at the absolute path `entry`. */
type Generate = (entry: string) => Promise<string>;

function entryOf(name: string, specifier: string, importer: string): string {
  return resolve(dirname(importer), specifier.slice(`${name}:`.length));
}

export function esbuildSourcePlugin(name: string, generate: Generate): Plugin {
  return {
    name: `${name}-source`,
    setup(bundler) {
      bundler.onResolve({ filter: new RegExp(`^${name}:`) }, ({ path, importer }) => ({
        // The path is the module's identity, and two folders may each have a `./thread.ts`.
        path: relative('.', entryOf(name, path, importer)),
        namespace: name,
      }));
      bundler.onLoad({ filter: /./, namespace: name }, async ({ path }) => ({
        contents: await generate(resolve(path)),
      }));
    },
  };
}

export function viteSourcePlugin(name: string, generate: Generate) {
  const resolved = `\0${name}:`;
  return {
    name: `${name}-source`,
    enforce: 'pre' as const,
    resolveId: (specifier: string, importer = '') =>
      specifier.startsWith(`${name}:`) ? `${resolved}${entryOf(name, specifier, importer)}.js` : undefined,
    load: (id: string) => (id.startsWith(resolved) ? generate(id.slice(resolved.length, -'.js'.length)) : undefined),
  };
}

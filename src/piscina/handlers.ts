/** Finds the function that a call's `filename` and `name` mean, inside a thread. */
import { createRequire } from 'node:module';
import { extname, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { importModule } from '../platform/import-module.js';

export type Handler = (input: unknown) => unknown;
type Exports = Record<string, unknown>;

const imported = new Map<string, Exports>();

/** Reads a CommonJS module's exports as an ES module's: without `__esModule`, they are their own default export. */
function exportOf(exports: Exports, name: string): unknown {
  if (exports?.__esModule) return typeof exports === 'function' ? exports : exports[name];
  if (name === 'default') return exports;
  return Object.hasOwn(Object(exports), name) ? exports[name] : undefined;
}

async function requireExport(filename: string, name: string): Promise<unknown> {
  const load = createRequire(resolve('index.js'));
  const extension = extname(filename);
  // `require` would take TypeScript that it has no hook for as JavaScript, and `import` would remember the failure.
  if (extension === '.mjs' || (/^\.([cm]?ts|tsx)$/.test(extension) && !(extension in load.extensions))) return;
  try {
    return await exportOf(load(filename), name);
  } catch {
    // If the file is at fault and not the way of loading it, `import` says so too.
    return undefined;
  }
}

async function importExport(filename: string, name: string): Promise<unknown> {
  const exports = imported.get(filename) ?? (await importModule(pathToFileURL(filename).href));
  imported.set(filename, exports);
  const found = await exports[name];
  return typeof found === 'function' ? found : exportOf(exports.default as Exports, name);
}

/** Finds a file's handler as piscina does: by `require`, and failing that by `import`. An export may be a promise of it. */
export async function findHandler(filename: string, name: string): Promise<Handler | undefined> {
  for (const find of [requireExport, importExport]) {
    const handler = await find(filename, name);
    if (typeof handler === 'function') return handler as Handler;
  }
  return undefined;
}

import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { importModule } from '../worker/load.js';

export type Handler = (input: unknown) => unknown;

/** Whatever `require` returned, seen as a module: without `__esModule`, it is its own default export. */
function requireExport(filename: string, name: string): unknown {
  const exported = createRequire(resolve('index.js'))(filename);
  if (exported?.__esModule) return typeof exported === 'function' ? exported : exported[name];
  if (name === 'default') return exported;
  return Object.hasOwn(exported, name) ? exported[name] : undefined;
}

/** Finds a file's handler as piscina does: by `require`, and failing that by `import`. An export may be a promise of it. */
export async function findHandler(filename: string, name: string): Promise<Handler | undefined> {
  let handler: unknown;
  try {
    if (!filename.endsWith('.mjs')) handler = await requireExport(filename, name);
  } catch {
    // If the file is at fault and not the way of loading it, `import` says so too.
  }
  if (typeof handler !== 'function') {
    const exported = await importModule(pathToFileURL(filename).href);
    handler = typeof exported === 'function' ? exported : await exported[name];
  }
  return typeof handler === 'function' ? (handler as Handler) : undefined;
}

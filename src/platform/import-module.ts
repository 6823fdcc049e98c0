import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describeError } from '../api/errors.js';
import { existsSync } from './builtins.js';

const TYPESCRIPT = /\.([cm]?ts|tsx)$/;
const JAVASCRIPT = /\.([cm]?)js$/;

/** TypeScript programs say `./tasks.js` and mean `./tasks.ts`. */
function sourceOf(url: URL): URL {
  if (url.protocol !== 'file:' || !JAVASCRIPT.test(url.pathname) || existsSync(url)) return url;
  const typed = new URL(url);
  typed.pathname = url.pathname.replace(JAVASCRIPT, '.$1ts');
  return existsSync(typed) ? typed : url;
}

/** The project's own tsx, or the one that launched the program. */
function findTsx(url: URL): string | undefined {
  const launcher = process.execArgv.find((argument) => /[\\/]tsx[\\/]dist[\\/]loader\.mjs$/.test(argument));
  for (const from of [url, launcher, join(process.cwd(), 'index.js')]) {
    try {
      return createRequire(from as string | URL).resolve('tsx/package.json');
    } catch {
      // Not installed there.
    }
  }
  return undefined;
}

/** Loader hooks do not reach a worker on every Node version, so each worker registers them for itself. */
async function registerTsx(url: URL): Promise<boolean> {
  const manifest = findTsx(url);
  if (manifest === undefined) return false;
  const load = createRequire(manifest);
  load('tsx/cjs/api').register();
  // The CommonJS build of this API cannot find its own hooks.
  const api = await import(new URL('index.mjs', pathToFileURL(load.resolve('tsx/esm/api'))).href);
  api.register();
  return true;
}

/** Imports a module, in JavaScript or TypeScript. */
export async function importModule(href: string): Promise<Record<string, unknown>> {
  const url = sourceOf(new URL(href));
  if (!TYPESCRIPT.test(url.pathname)) return import(url.href);
  const hasTsx = await registerTsx(url);
  try {
    return await import(url.href);
  } catch (cause) {
    const code = String((cause as { code?: unknown } | undefined)?.code);
    if (hasTsx || !/UNKNOWN_FILE_EXTENSION|TYPE_STRIPPING|TYPESCRIPT_SYNTAX/.test(code)) throw cause;
    throw new Error(`${describeError(cause)}. To run this TypeScript here: npm install --save-dev tsx`, { cause });
  }
}

import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { describeError } from '../errors.js';

const TYPESCRIPT = /\.([cm]?ts|tsx)$/;
const JAVASCRIPT = /\.([cm]?)js$/;

/** TypeScript programs say `./tasks.js` and mean `./tasks.ts`. */
function sourceOf(url: URL): URL {
  if (url.protocol !== 'file:' || !JAVASCRIPT.test(url.pathname) || existsSync(url)) return url;
  const typed = new URL(url);
  typed.pathname = url.pathname.replace(JAVASCRIPT, '.$1ts');
  return existsSync(typed) ? typed : url;
}

/** Loader hooks do not reach a worker on every Node version, so the worker registers the project's own tsx. */
function registerTsx(url: URL): boolean {
  const launcher = process.execArgv.find((argument) => /[\\/]tsx[\\/]dist[\\/]loader\.mjs$/.test(argument));
  for (const from of [url, launcher, join(process.cwd(), 'index.js')]) {
    try {
      const load = createRequire(from as string | URL);
      load('tsx/cjs/api').register();
      load('tsx/esm/api').register();
      return true;
    } catch {
      // Not installed there.
    }
  }
  return false;
}

let hasTsx = false;

/** Imports a module, in JavaScript or TypeScript. */
export async function importModule(href: string): Promise<Record<string, unknown>> {
  const url = sourceOf(new URL(href));
  if (!TYPESCRIPT.test(url.pathname)) return import(url.href);
  hasTsx ||= registerTsx(url);
  try {
    return await import(url.href);
  } catch (cause) {
    const code = String((cause as { code?: unknown } | undefined)?.code);
    if (hasTsx || !/UNKNOWN_FILE_EXTENSION|TYPE_STRIPPING|TYPESCRIPT_SYNTAX/.test(code)) throw cause;
    throw new Error(`${describeError(cause)}. To run this TypeScript here: npm install --save-dev tsx`, { cause });
  }
}

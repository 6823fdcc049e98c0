/** Imports a user's module, and finds a loader for it if it is TypeScript. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { describeError } from '../api/errors.js';
import { existsSync } from './builtins.js';
import { RUNTIME } from './runtime.js';
import { registerTsNode } from './ts-node.js';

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

/** Loads TypeScript through ts-node's hook on `require`. Undefined for an ES module, which that hook refuses. */
function requireThroughHook(url: URL): Record<string, unknown> | undefined {
  if (url.pathname.endsWith('.mts')) return undefined;
  try {
    const exported = createRequire(url)(fileURLToPath(url));
    return exported?.__esModule ? { ...exported } : { ...exported, default: exported };
  } catch (error) {
    if (/^ERR_REQUIRE_(ESM|ASYNC_MODULE)$/.test(codeOf(error))) return undefined;
    throw error;
  }
}

function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code);
}

/** Imports a module, in JavaScript or TypeScript. */
export async function importModule(href: string): Promise<Record<string, unknown>> {
  const url = sourceOf(new URL(href));
  // Deno and Bun read TypeScript themselves.
  if (!TYPESCRIPT.test(url.pathname) || RUNTIME !== 'node') return import(url.href);
  const isFile = url.protocol === 'file:';
  // ts-node comes first, because a program that runs under it may need what tsx lacks, such as decorator metadata.
  const required = isFile && registerTsNode(url) ? requireThroughHook(url) : undefined;
  if (required) return required;
  const hasTsx = await registerTsx(url);
  try {
    return await import(url.href);
  } catch (cause) {
    if (hasTsx || !/UNKNOWN_FILE_EXTENSION|TYPE_STRIPPING|TYPESCRIPT_SYNTAX/.test(codeOf(cause))) throw cause;
    throw new Error(`${describeError(cause)}. To run this TypeScript here: npm install --save-dev tsx`, { cause });
  }
}

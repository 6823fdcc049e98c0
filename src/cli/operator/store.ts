/** Opens the store that a command names. */
import { SkuaError } from '../../api/errors.js';
import { isAddress } from '../../durable/api/location.js';
import { attach, type DurableClient, type StoreLocation } from '../../durable/index.js';
import { UsageError } from '../../toolkit/command.js';

export const STORE_OPTIONS = { schema: { type: 'string' }, json: { type: 'boolean' } } as const;

/** The end of the help of every command that takes a store. */
export const STORE_HELP = `  --schema <name>    the PostgreSQL schema (default: skua)
  --json             print JSON

<store> is a file, a postgres:// URL, or env:NAME for either one in an environment variable.`;

/** Refuses too few or too many, and never repeats them: one may be a URL with a password. */
export function expectArguments(given: readonly string[], usage: string, least: number, most = least): void {
  if (given.length >= least && given.length <= most) return;
  throw new UsageError(`too ${given.length < least ? 'few' : 'many'} arguments.\nUsage: ${usage}`);
}

/** Runs a call whose options came from the command line, so that a refused one is a usage error. */
export async function withTypedOptions<Result>(call: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await call();
  } catch (error) {
    const mistyped = error instanceof SkuaError && ['SKUA_INVALID_OPTION', 'SKUA_INVALID_CRON'].includes(error.code);
    throw mistyped ? new UsageError(error.message) : error;
  }
}

async function locate(argument: string, schema: string | undefined): Promise<StoreLocation> {
  const variable = /^env:(\w+)$/.exec(argument)?.[1];
  const location = variable === undefined ? argument : process.env[variable];
  if (!location?.trim()) throw new UsageError(variable ? `${variable} is not set.` : 'the store is an empty string.');
  if (/^\s*['"]?postgres(?:ql)?:/i.test(location)) {
    const { postgres } = await import('../../durable/store/postgres/index.js');
    return postgres(location, { schema });
  }
  if (isAddress(location)) {
    throw new UsageError('a store is a file or a postgres:// URL, and this is another kind of address.');
  }
  if (schema !== undefined) throw new UsageError('--schema is for PostgreSQL, and the store is a file.');
  return location;
}

/** Attaches to a store for the length of `use`. */
export function withStore(
  argument: string,
  { schema }: { schema?: string },
  use: (store: DurableClient) => Promise<void>,
): Promise<void> {
  return withTypedOptions(async () => {
    const store = await attach(await locate(argument, schema));
    try {
      await use(store);
    } finally {
      await store.close();
    }
  });
}

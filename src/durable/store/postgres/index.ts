// The entry `skua/postgres`.
import type { StoreSource } from '../contract.js';
import { type PostgresOptions, resolveSettings } from './settings.js';
import { PostgresStore } from './store.js';

export type { PostgresOptions } from './settings.js';

/**
 * A store for `openDurable` that any number of processes share, on any number of machines. It needs the packages
 * `pg-boss` and `pg`. Nothing connects until `openDurable` is called, which also creates or upgrades the tables.
 *
 * @param connectionString `postgres://user:password@host:5432/database`, with any parameters that `pg` knows.
 */
export function postgres(connectionString: string, options?: PostgresOptions): StoreSource {
  // Kept in the closure, so that logging the result cannot print the password.
  const settings = resolveSettings(connectionString, options);
  return { open: ({ create }) => PostgresStore.open(settings, create) };
}

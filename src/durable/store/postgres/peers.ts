import type pg from 'pg';
import type { PgBoss } from 'pg-boss';
import { describeError, SkuaError } from '../../../api/errors.js';

export type Driver = typeof pg;

export interface Peers {
  driver: Driver;
  Boss: typeof PgBoss;
}

const REMEDY = 'Run: npm install pg-boss@~12.40.0 pg@^8.23.1';

/** Loads the optional peer dependencies. */
export async function loadPeers(): Promise<Peers> {
  const [{ default: driver }, { PgBoss: Boss }] = await Promise.all([import('pg'), import('pg-boss')]).catch(
    (cause) => {
      const message = `skua/postgres needs the packages pg-boss and pg (${describeError(cause)}). ${REMEDY}`;
      throw new SkuaError('SKUA_LOAD_FAILED', message, { cause });
    },
  );
  // On Node 20, an install that names no version takes pg-boss 10, which has no such export.
  if (!Boss || !('pipeline' in new driver.Client())) {
    throw new SkuaError('SKUA_LOAD_FAILED', `The installed ${Boss ? 'pg' : 'pg-boss'} is too old for skua. ${REMEDY}`);
  }
  return { driver, Boss };
}

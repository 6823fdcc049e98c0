// Loads `pg` and `pg-boss`, which are optional peer dependencies, and refuses versions that the store cannot work with.
import type pg from 'pg';
import type * as pgBoss from 'pg-boss';
import { describeError, SkuaError } from '../../../api/errors.js';

export type Driver = typeof pg;
export type BossModule = Pick<typeof pgBoss, 'PgBoss' | 'getConstructionPlans'>;

export interface Peers {
  driver: Driver;
  boss: BossModule;
}

const REMEDY = 'Run: npm install pg-boss@~12.40.0 pg@^8.23.1';
const BOSS_MAJOR = 12;
const BOSS_LEAST_MINOR = 40;

export async function loadPeers(): Promise<Peers> {
  const [{ default: driver }, boss, { default: manifest }] = await Promise.all([
    import('pg'),
    import('pg-boss'),
    import('pg-boss/package.json', { with: { type: 'json' } }),
  ]).catch((cause) => {
    const message = `skua/postgres needs the packages pg-boss and pg (${describeError(cause)}). ${REMEDY}`;
    throw new SkuaError('SKUA_LOAD_FAILED', message, { cause });
  });
  // On Node 20, an install that names no version takes pg-boss 10.
  const [major, minor] = manifest.version.split('.').map(Number);
  if (major > BOSS_MAJOR) throw unsuitable('pg-boss', `too new for skua (${manifest.version})`);
  if (major < BOSS_MAJOR || minor < BOSS_LEAST_MINOR)
    throw unsuitable('pg-boss', `too old for skua (${manifest.version})`);
  if (!('pipeline' in new driver.Client())) throw unsuitable('pg', 'too old for skua');
  return { driver, boss };
}

function unsuitable(name: string, problem: string): SkuaError {
  return new SkuaError('SKUA_LOAD_FAILED', `The installed ${name} is ${problem}. ${REMEDY}`);
}

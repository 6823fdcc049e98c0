// Creates the store's two schemas, skua's and pg-boss's, or brings them up to date.
import { SkuaError } from '../../../api/errors.js';
import type { Database, Session, Transaction } from './database.js';
import { isLockTimeout } from './failures.js';
import type { Queue } from './queue.js';
import { MIGRATIONS } from './schema.js';
import type { Settings } from './settings.js';

interface Found {
  name: string;
  encoding: string;
  schemas: string[];
  ours: boolean;
  hasQueue: boolean;
  occupied: boolean;
}

/** While a migration waits for a table, as it would for a dump, every other process waits behind it. */
const LOCK_TIMEOUT_MS = 10_000;

/** Starts the queue too, and gives the database's name. Any number of processes may call this at once. */
export async function migrate(
  database: Database,
  queue: Queue,
  settings: Settings,
  create: boolean,
  migrations = MIGRATIONS,
): Promise<string> {
  const where = `Schema "${settings.schema}" at ${database.place}`;
  const inspect = async (session: Session): Promise<Found & { version: number }> => {
    const found = await look(session, settings);
    const { encoding, ours, occupied } = found;
    if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
      throw new SkuaError('SKUA_STORE_FOREIGN', `The database at ${database.place} is in ${encoding}; skua needs UTF8`);
    }
    if (!ours) {
      if (occupied) {
        const problem = `${where}, or "${settings.bossSchema}" beside it, holds tables that are not skua's`;
        throw new SkuaError('SKUA_STORE_FOREIGN', `${problem}. Choose another with the option "schema"`);
      }
      if (!create) throw new SkuaError('SKUA_NOT_FOUND', `${where} holds no skua store`);
      return { ...found, version: 0 };
    }
    const [{ version }] = await session.rows<{ version: number }>(
      `SELECT version FROM "${settings.schema}".skua_store`,
    );
    if (version > migrations.length) {
      const problem = `${where} has version ${version}, and this skua knows up to ${migrations.length}`;
      throw new SkuaError('SKUA_STORE_VERSION', `${problem}. Upgrade skua`);
    }
    return { ...found, version };
  };

  const before = await inspect(database);
  if (before.version < migrations.length || !before.hasQueue) {
    const upgrade = async (transaction: Transaction): Promise<void> => {
      const turn = `skua migrates ${settings.schema}`;
      await transaction.rows('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [turn]);
      await transaction.rows(`SET LOCAL lock_timeout = ${LOCK_TIMEOUT_MS}`);
      const { version, schemas, hasQueue } = await inspect(transaction);
      // Even with IF NOT EXISTS, CREATE SCHEMA needs a privilege that the owner of a ready-made schema may lack.
      const missing = [settings.schema, settings.bossSchema].filter((name) => !schemas.includes(name));
      for (const name of missing) await transaction.rows(`CREATE SCHEMA "${name}"`);
      for (const migration of migrations.slice(version)) await transaction.rows(migration);
      await transaction.rows('UPDATE skua_store SET version = $1', [migrations.length]);
      if (!hasQueue) await queue.install(transaction);
    };
    await database.transaction(upgrade, 'maintenance').catch((cause) => {
      if (!isLockTimeout(cause)) throw cause;
      const problem = `${where} must be migrated, but another session, such as a dump, is using its tables`;
      throw new SkuaError('SKUA_STORE_UNAVAILABLE', `${problem}. Try again when that has ended`, { cause });
    });
  }
  await queue.start();
  return before.name;
}

async function look(session: Session, { schema, bossSchema }: Settings): Promise<Found> {
  const [found] = await session.rows<Found>(
    `WITH spaces AS (SELECT oid, nspname FROM pg_namespace WHERE nspname IN ($1, $2)),
          tables AS (SELECT nspname, relname FROM pg_class JOIN spaces ON spaces.oid = relnamespace)
     SELECT current_database() AS name, current_setting('server_encoding') AS encoding,
            to_json(ARRAY(SELECT nspname FROM spaces)) AS schemas,
            EXISTS (SELECT FROM tables WHERE nspname = $1 AND relname = 'skua_store') AS ours,
            EXISTS (SELECT FROM tables WHERE nspname = $2 AND relname = 'version') AS "hasQueue",
            EXISTS (SELECT FROM tables) AS occupied`,
    [schema, bossSchema],
  );
  return found;
}

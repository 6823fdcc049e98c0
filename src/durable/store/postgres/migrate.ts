import { SkuaError } from '../../../api/errors.js';
import type { Database, Session } from './database.js';
import type { Queue } from './queue.js';
import { MIGRATIONS } from './schema.js';
import type { Settings } from './settings.js';

interface Found {
  encoding: string;
  schemas: string[];
  ours: boolean;
  occupied: boolean;
}

/** Brings skua's schema and pg-boss's up to date, and starts the queue. Any number of processes may do so at once. */
export async function migrate(
  database: Database,
  queue: Queue,
  settings: Settings,
  create: boolean,
  migrations = MIGRATIONS,
): Promise<void> {
  const where = `Schema "${settings.schema}" at ${database.place}`;
  const inspect = async (session: Session): Promise<{ version: number; schemas: string[] }> => {
    const { encoding, schemas, ours, occupied } = await look(session, settings);
    if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
      throw new SkuaError('SKUA_STORE_FOREIGN', `The database at ${database.place} is in ${encoding}; skua needs UTF8`);
    }
    if (!ours) {
      if (occupied) {
        const problem = `${where}, or "${settings.bossSchema}" beside it, holds tables that are not skua's`;
        throw new SkuaError('SKUA_STORE_FOREIGN', `${problem}. Choose another with the option "schema"`);
      }
      if (!create) throw new SkuaError('SKUA_NOT_FOUND', `${where} holds no skua store`);
      return { version: 0, schemas };
    }
    const [{ version }] = await session.rows<{ version: number }>(
      `SELECT version FROM "${settings.schema}".skua_store`,
    );
    if (version > migrations.length) {
      const problem = `${where} has version ${version}, and this skua knows up to ${migrations.length}`;
      throw new SkuaError('SKUA_STORE_VERSION', `${problem}. Upgrade skua`);
    }
    return { version, schemas };
  };

  if ((await inspect(database)).version < migrations.length) {
    await database.transaction(async (transaction) => {
      await takeTurn(transaction, settings);
      const { version, schemas } = await inspect(transaction);
      // Even with IF NOT EXISTS, CREATE SCHEMA needs a privilege that the owner of a ready-made schema may lack.
      const missing = [settings.schema, settings.bossSchema].filter((name) => !schemas.includes(name));
      for (const name of missing) await transaction.rows(`CREATE SCHEMA "${name}"`);
      for (const migration of migrations.slice(version)) await transaction.rows(migration);
      await transaction.rows('UPDATE skua_store SET version = $1', [migrations.length]);
    });
  }
  if (await queue.isInstalled()) return queue.start();
  // pg-boss takes a lock of its own, but the loser of that race recovers by reading an error's English text.
  await database.transaction(async (transaction) => {
    await takeTurn(transaction, settings);
    await queue.start();
  });
}

async function takeTurn(transaction: Session, { schema }: Settings): Promise<void> {
  await transaction.rows(`SET LOCAL idle_in_transaction_session_timeout = '50s'`);
  await transaction.rows('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [`skua migrates ${schema}`]);
}

async function look(session: Session, { schema, bossSchema }: Settings): Promise<Found> {
  const [found] = await session.rows<Found>(
    `WITH spaces AS (SELECT oid, nspname FROM pg_namespace WHERE nspname IN ($1, $2)),
          tables AS (SELECT nspname, relname FROM pg_class JOIN spaces ON spaces.oid = relnamespace)
     SELECT current_setting('server_encoding') AS encoding,
            ARRAY(SELECT nspname::text FROM spaces) AS schemas,
            EXISTS (SELECT FROM tables WHERE nspname = $1 AND relname = 'skua_store') AS ours,
            EXISTS (SELECT FROM tables) AS occupied`,
    [schema, bossSchema],
  );
  return found;
}

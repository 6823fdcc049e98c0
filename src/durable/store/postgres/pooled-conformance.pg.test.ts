import { afterAll } from 'vitest';
import { startPgbouncer } from '../../../../scripts/postgres/pgbouncer.js';
import { describeStore } from '../conformance/index.js';
import { useDatabase } from './fixtures/database.js';

const database = await useDatabase();
const pooler = await startPgbouncer(database.directUrl, { mode: 'transaction', serverConnections: 2 });
afterAll(() => pooler.stop());

describeStore('the PostgreSQL store behind pgbouncer in transaction mode', () =>
  database.source(undefined, pooler.url),
);

import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { ThrowawayServer } from '../../scripts/postgres/server.js';

/** What some work cost, for each of its units. */
export interface Cost {
  ms: number;
  /** Processor time of all the server's processes. NaN unless the server is the benchmark's own, on Linux. */
  serverMs: number;
  walBytes: number;
  /** Transactions that wrote. */
  commits: number;
}

/** /proc counts processor time in hundredths of a second. */
const TICK_MS = 10;
const NEXT_TRANSACTION = 'pg_snapshot_xmax(pg_current_snapshot())';

/** The database that is measured: the one at `DATABASE_URL`, or else a throwaway server. */
export class Site {
  readonly url: string;
  readonly #server: ThrowawayServer | undefined;
  readonly #client: pg.Client;

  static async open(): Promise<Site> {
    const server = process.env.DATABASE_URL ? undefined : await ThrowawayServer.create();
    const site = new Site(server?.url ?? (process.env.DATABASE_URL as string), server);
    await site.#client.connect();
    return site;
  }

  private constructor(url: string, server: ThrowawayServer | undefined) {
    this.url = url;
    this.#server = server;
    this.#client = new pg.Client(url);
  }

  async value(expression: string): Promise<string> {
    return (await this.#client.query(`SELECT (${expression})::text AS value`)).rows[0].value;
  }

  /** Lends a schema name. That schema, and the one with `_boss` appended, are dropped afterwards. */
  async withSchema<T>(use: (schema: string) => Promise<T>): Promise<T> {
    const schema = `skua_bench_${randomBytes(6).toString('hex')}`;
    try {
      return await use(schema);
    } finally {
      await this.#client.query(`DROP SCHEMA IF EXISTS ${schema}, ${schema}_boss CASCADE`);
    }
  }

  async analyse(table: string): Promise<void> {
    await this.#client.query(`ANALYZE ${table}`);
  }

  async measure(units: number, work: () => Promise<unknown>): Promise<Cost> {
    const position = await this.value('pg_current_wal_insert_lsn()');
    const firstTransaction = Number(await this.value(NEXT_TRANSACTION));
    const [start, serverStart] = [performance.now(), this.#serverMs()];
    await work();
    const [ms, serverMs] = [performance.now() - start, this.#serverMs() - serverStart];
    const walBytes = Number(await this.value(`pg_current_wal_insert_lsn() - '${position}'`));
    const commits = Number(await this.value(NEXT_TRANSACTION)) - firstTransaction;
    return { commits: commits / units, ms: ms / units, serverMs: serverMs / units, walBytes: walBytes / units };
  }

  async close(): Promise<void> {
    await this.#client.end();
    await this.#server?.destroy();
  }

  #serverMs(): number {
    const root = this.#server?.pid;
    const children = root && readProc(`${root}/task/${root}/children`);
    if (!children) return Number.NaN;
    let ticks = 0;
    for (const pid of [root, ...children.trim().split(' ')]) {
      // Fields 14 to 17: user and system time of the process, and of its children that have ended.
      const fields = readProc(`${pid}/stat`)?.split(') ')[1].split(' ') ?? [];
      for (const field of fields.slice(11, 15)) ticks += Number(field);
    }
    return ticks * TICK_MS;
  }
}

function readProc(path: string): string | undefined {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return undefined;
  }
}

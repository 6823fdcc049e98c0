// One interface over the two SQLite drivers: `node:sqlite`, and node-sqlite3-wasm for a Node without it.

import { createRequire } from 'node:module';
import { TextDecoder } from 'node:util';
import { SkuaError } from '../../../api/errors.js';

export type Driver = 'node:sqlite' | 'wasm';

/** Asks the version, because loading `node:sqlite` to find out would print a warning. */
export function defaultDriver(): Driver {
  const [major, minor] = process.versions.node.split('.').map(Number);
  const unflagged = major > 23 || (major === 23 && minor >= 4) || (major === 22 && minor >= 13);
  const turnedOff = [...process.execArgv, process.env.NODE_OPTIONS ?? ''].join().includes('--no-experimental-sqlite');
  return unflagged && process.versions.sqlite && !turnedOff ? 'node:sqlite' : 'wasm';
}

export function findWasmDriver(): string {
  try {
    return createRequire(import.meta.url).resolve('node-sqlite3-wasm');
  } catch (cause) {
    const message =
      'This Node has no node:sqlite, and node-sqlite3-wasm was not found. Run: npm install node-sqlite3-wasm';
    throw new SkuaError('SKUA_STORE_FAILED', message, { cause });
  }
}

export type SqlValue = number | string | Uint8Array | null;

/**
 * One open database, whichever driver is behind it. Statements are prepared once for each text. Their parameters
 * must be a bare `?`, because `node:sqlite` before 22.20 and 24.7 takes `?1` for a name, and no literal may hold one.
 */
export interface Connection {
  exec(sql: string): void;
  /** Says how many rows changed. */
  run(sql: string, values: SqlValue[]): number;
  all<Row>(sql: string, values?: SqlValue[]): Row[];
  /** Undoes the open transaction, if SQLite has not done so already. */
  rollback(): void;
  /** Closes the file and opens it again. */
  reopen(): void;
  close(): void;
}

interface Statement {
  run(values: SqlValue[]): { changes: number | bigint };
  all(values: SqlValue[]): unknown[];
  finalize?(): void;
}

interface Database {
  exec(sql: string): void;
  prepare(sql: string): Statement;
  close(): void;
}

function openBuiltIn(path: string): Database {
  const { DatabaseSync } = process.getBuiltinModule('node:sqlite');
  const database = new DatabaseSync(path);
  return {
    exec: (sql) => database.exec(sql),
    close: () => database.close(),
    prepare(sql) {
      const statement = database.prepare(sql);
      return { run: (values) => statement.run(...values), all: (values) => statement.all(...values) };
    },
  };
}

/** The wasm driver tests for bytes with `instanceof`, which a Buffer fails under jsdom. */
function withOwnBytes(database: Database): Database {
  const own = (values: SqlValue[]): SqlValue[] =>
    values.map((value) => (ArrayBuffer.isView(value) ? new Uint8Array(value) : value));
  return {
    exec: (sql) => database.exec(sql),
    close: () => database.close(),
    prepare(sql) {
      const statement = database.prepare(sql);
      return {
        run: (values) => statement.run(own(values)),
        all: (values) => statement.all(own(values)),
        finalize: () => statement.finalize?.(),
      };
    },
  };
}

function openWasm(path: string, wasmDriver: string): Database {
  // The driver makes one decoder as it loads, and a default one would drop U+FEFF from the start of a key.
  // Under jsdom there is no global one to extend.
  const standard = globalThis.TextDecoder;
  globalThis.TextDecoder = class extends TextDecoder {
    constructor() {
      super('utf-8', { ignoreBOM: true });
    }
  };
  try {
    const { Database } = createRequire(wasmDriver)(wasmDriver) as typeof import('node-sqlite3-wasm');
    const database = new Database(path, { fileMustExist: true });
    return Buffer.prototype instanceof Uint8Array ? database : withOwnBytes(database);
  } finally {
    globalThis.TextDecoder = standard;
  }
}

/** Opens `path` with node-sqlite3-wasm, if given that package's file, and otherwise with `node:sqlite`. */
export function connect(path: string, wasmDriver: string | undefined): Connection {
  const open = () => (wasmDriver ? openWasm(path, wasmDriver) : openBuiltIn(path));
  let database = open();
  const statements = new Map<string, Statement>();

  function prepared(sql: string): Statement {
    let statement = statements.get(sql);
    if (!statement) {
      // A build of SQLite with STAT4 would compile a query again for each value that a bare parameter is given.
      statement = database.prepare(sql.replaceAll('?', '+?'));
      statements.set(sql, statement);
    }
    return statement;
  }

  /** The wasm driver refuses to reuse a statement that has failed, and keeps the file open while one is left. */
  function dropStatements(): void {
    for (const statement of statements.values()) {
      try {
        statement.finalize?.();
      } catch {
        // Finalizing repeats the statement's last error, which has been reported.
      }
    }
    statements.clear();
  }

  return {
    exec: (sql) => database.exec(sql),
    run: (sql, values) => Number(prepared(sql).run(values).changes),
    all: <Row>(sql: string, values: SqlValue[] = []) => prepared(sql).all(values) as Row[],
    rollback() {
      dropStatements();
      try {
        database.exec('ROLLBACK');
      } catch {
        // After a full disk or an I/O error, SQLite has rolled back by itself.
      }
    },
    reopen() {
      // Neither driver touches the log before its first statement, and if this fails the old connection is still open.
      const next = open();
      dropStatements();
      database.close();
      database = next;
    },
    close() {
      dropStatements();
      database.close();
    },
  };
}

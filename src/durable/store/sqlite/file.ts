// Recognises, creates, migrates and opens a store's file.

import { accessSync, closeSync, constants, openSync, readSync, renameSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { SkuaError } from '../../../api/errors.js';
import { type Connection, connect, type Driver } from './driver.js';
import { damaged, sizeOf } from './failures.js';
import { syncDirectoryOf } from './flush.js';
import { type Holder, Ownership, OwnershipLost } from './ownership.js';
import { APPLICATION_ID, MIGRATIONS, SCHEMA_VERSION } from './schema.js';

const MAGIC = 'SQLite format 3\0';
const HEADER_BYTES = 100;
/** A larger file is not read through on opening; its damage shows when a query meets it. */
const MAX_CHECKED_BYTES = 16 * 2 ** 20;

function refuseNewer(path: string, version: number): void {
  if (version <= SCHEMA_VERSION) return;
  throw new SkuaError(
    'SKUA_STORE_VERSION',
    `The store ${path} has schema version ${version}, and this release of skua reads up to ${SCHEMA_VERSION}. Upgrade skua.`,
  );
}

function readHeader(path: string): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  const file = openSync(path, 'r');
  try {
    readSync(file, header, 0, HEADER_BYTES, 0);
  } finally {
    closeSync(file);
  }
  return header;
}

/** Says whether `path` holds a store, and throws if it holds anything else. SQLite itself would write to find out. */
function inspect(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return false;
  const foreign = (what: string) => new SkuaError('SKUA_STORE_FOREIGN', `${path} is not a skua store: it is ${what}.`);
  if (!stats.isFile()) throw foreign(stats.isDirectory() ? 'a directory' : 'not a regular file');
  const logged = sizeOf(`${path}-wal`) > 0;
  if (stats.size === 0) {
    if (logged) throw damaged(path, 'it is empty, and its log is not');
    return false;
  }
  const header = readHeader(path);
  if (header.toString('latin1', 0, MAGIC.length) !== MAGIC) throw foreign('not a SQLite database');
  if (stats.size < HEADER_BYTES) throw damaged(path, 'it is cut short');
  if (header.readUInt32BE(68) !== APPLICATION_ID) throw foreign("another program's SQLite database");
  refuseNewer(path, header.readUInt32BE(60));
  // With a log, a checkpoint may have been cut off between the header and the last page.
  if (!logged && stats.size < header.readUInt16BE(16) * header.readUInt32BE(28)) throw damaged(path, 'it is cut short');
  accessSync(path, constants.W_OK);
  return true;
}

function pragma(connection: Connection, text: string): unknown {
  return Object.values(connection.all<object>(`PRAGMA ${text}`)[0])[0];
}

/** The wasm driver's default journal does not survive a crash, and it has a log only under an exclusive lock. */
function configure(connection: Connection): void {
  const modes = [pragma(connection, 'locking_mode = EXCLUSIVE'), pragma(connection, 'journal_mode = WAL')];
  connection.exec(`PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -8192; PRAGMA journal_size_limit = ${32 * 2 ** 20}`);
  const answer = [...modes, pragma(connection, 'synchronous')].join();
  if (answer !== 'exclusive,wal,2') throw new Error(`SQLite would not keep a synced, exclusive log (it has ${answer})`);
}

/** Applies the migrations that the database lacks. Each is whole or absent after a crash. */
export function migrate(connection: Connection, migrations: readonly string[]): void {
  for (let version = pragma(connection, 'user_version') as number; version < migrations.length; version++) {
    connection.exec(`BEGIN; ${migrations[version]};
      PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${version + 1}; COMMIT`);
    // Into the header, where an older release looks before it opens the file.
    connection.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  }
}

function removeSideFiles(path: string): void {
  for (const suffix of ['-wal', '-shm', '-journal']) rmSync(path + suffix, { recursive: true, force: true });
  // The wasm driver's lock is an empty directory, which outlives a killed process. Anything else there is not ours.
  if (statSync(`${path}.lock`, { throwIfNoEntry: false })?.isDirectory()) rmdirSync(`${path}.lock`);
}

/** Builds the store under another name, so that a crash leaves a whole store or none. */
function create(path: string, wasmDriver: string | undefined): void {
  const draft = `${path}-skua-draft`;
  const discardDraft = () => {
    rmSync(draft, { force: true });
    removeSideFiles(draft);
  };
  // Where Node forbids syncing, this says so. The wasm driver would report only an I/O error.
  syncDirectoryOf(path);
  discardDraft();
  try {
    closeSync(openSync(draft, 'wx', statSync(path, { throwIfNoEntry: false })?.mode ?? 0o600));
    const connection = connect(draft, wasmDriver);
    try {
      configure(connection);
      migrate(connection, MIGRATIONS);
    } finally {
      connection.close();
    }
    // The log of a store that was deleted would be replayed into this one.
    removeSideFiles(path);
    renameSync(draft, path);
  } finally {
    discardDraft();
  }
}

export interface FileOptions {
  path: string;
  create: boolean;
  wasmDriver: string | undefined;
}

/** The store's file, open at the current schema. */
export class StoreFile {
  readonly connection: Connection;
  lost: OwnershipLost | undefined;
  readonly #ownership: Ownership;
  readonly #driver: Driver;
  #hasLog = true;

  /** `holder` has the lock. With `check`, a small file is first read through for damage. */
  constructor({ path, create: mayCreate, wasmDriver }: FileOptions, check: boolean, holder: Holder) {
    if (!inspect(path)) {
      if (!mayCreate) throw new SkuaError('SKUA_NOT_FOUND', `There is no store at ${path}.`);
      create(path, wasmDriver);
    }
    this.#driver = wasmDriver ? 'wasm' : 'node:sqlite';
    this.#ownership = new Ownership(path, holder);
    try {
      this.#ownership.take();
      this.connection = connect(path, wasmDriver);
    } catch (error) {
      this.#ownership.release();
      throw error;
    }
    try {
      this.#openLog();
      this.#prepare(path, check);
    } catch (error) {
      this.connection.rollback();
      this.connection.close();
      this.#ownership.release();
      throw error;
    }
  }

  /** A quicker look than `secure`, so that an owner which has lost the store does not begin a write. */
  beforeWrite(): void {
    if (this.lost || !this.#hasLog || !this.#ownership.isMarked) this.secure();
  }

  /** Returns only if the next process to open the store would find every commit so far. */
  secure(): void {
    if (this.lost) throw this.lost;
    try {
      if (!this.#ownership.verify() || !this.#hasLog) this.#replaceLog();
    } catch (error) {
      if (error instanceof OwnershipLost) this.lost = error;
      throw error;
    }
  }

  close(): void {
    try {
      this.secure();
    } catch {
      // Closing saves what it can, unless the store is another's by now.
    }
    if (!this.lost) this.connection.close();
    this.#ownership.release();
  }

  #openLog(): void {
    this.#ownership.admit(this.#driver, () => configure(this.connection));
  }

  #prepare(path: string, check: boolean): void {
    const version = pragma(this.connection, 'user_version') as number;
    // `node:sqlite` creates a file that is missing, and must not be left to pass that off as the store.
    if (version === 0) throw new SkuaError('SKUA_NOT_FOUND', `The store ${path} was removed as it was being opened.`);
    refuseNewer(path, version);
    if (check && sizeOf(path) <= MAX_CHECKED_BYTES) {
      const verdict = `${pragma(this.connection, 'quick_check(1)')}`;
      if (verdict !== 'ok') throw damaged(path, verdict.replace(/^\*.*\n/, ''));
    }
    migrate(this.connection, MIGRATIONS);
  }

  /** A deleted log can still be read through its descriptor, so its commits go into the file before a new one begins. */
  #replaceLog(): void {
    if (this.#hasLog) this.connection.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    this.#hasLog = false;
    this.connection.reopen();
    this.#openLog();
    this.#hasLog = true;
  }
}

// Keeps other SQLite programs, and any second owner that the lock lets in, from costing a store acknowledged work.
//
// Even a reader, when it closes, copies the log as it last saw it into the file and then deletes the log. File locks do
// not stop it: the wasm driver takes none, and a process loses its own on closing any descriptor of the file. So three
// names beside the store are taken by directories. With `-journal` taken, a native SQLite cannot open the store, and with
// `.lock` taken, the wasm driver cannot. Windows ignores the first, but with `-shm` taken SQLite does not write.
//
// `-shm` holds the owner's mark. A new owner removes all other marks before it reads anything, and an owner looks for its
// mark after each commit and before it acknowledges that. So whatever was acknowledged is seen by the new owner. Unless
// the last owner is known to be dead, the new one also moves the store to new files, which the other cannot write to.

import * as fs from 'node:fs';
import { join } from 'node:path';
import { SkuaError } from '../../../api/errors.js';
import type { Driver } from './driver.js';
import { errno } from './failures.js';
import { sync, syncDirectoryOf } from './flush.js';
import type { Lock } from './lock.js';

/** What ownership needs to know of the lock. */
export type Holder = Pick<Lock, 'name' | 'foundDead'>;

const NATIVE_BARRIER = '-journal';
const WASM_BARRIER = '.lock';
const MARK = /^(.+)-(\d+)$/;
const NOTE = `This directory keeps other SQLite programs out of the skua store beside it, because even one that only reads
can destroy recent work. If the app was killed, the directory goes when skua next closes the store, as "skua stats"
does. To query the store with SQL, query a copy from "skua backup".
`;

function marksOf(path: string): string[] {
  return fs.lstatSync(`${path}-shm`, { throwIfNoEntry: false })?.isDirectory() ? fs.readdirSync(`${path}-shm`) : [];
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errno(error) !== 'ESRCH';
  }
}

/** A socket's refusal is not enough, since on macOS a live one with a full backlog refuses too. */
function mayLive(mark: string, holder: Holder): boolean {
  const [, lockName, pid] = MARK.exec(mark) ?? [];
  // A restarted container often has its predecessor's process id.
  return !pid || !holder.foundDead(lockName) || (Number(pid) !== process.pid && isRunning(Number(pid)));
}

/** Whether the store has an owner that may be alive, although the lock has been won. */
export function mayHaveOwner(path: string, holder: Holder): boolean {
  return marksOf(path).some((mark) => mayLive(mark, holder));
}

function inodeOf(path: string): bigint | undefined {
  return fs.statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
}

function readLog(path: string): Buffer {
  try {
    return fs.readFileSync(`${path}-wal`);
  } catch (error) {
    if (errno(error) !== 'ENOENT') throw error;
    return Buffer.alloc(0);
  }
}

/** Tells an owner that the store is no longer its own. It must not write again, nor close: closing writes too. */
export class OwnershipLost extends SkuaError {
  constructor(path: string, how: string) {
    super('SKUA_STORE_LOCKED', `The store ${path} ${how} while this app had it open. The call may have taken effect.`);
  }
}

export class Ownership {
  readonly #path: string;
  readonly #holder: Holder;
  readonly #mark: string;
  readonly #original: fs.Stats;
  #inode: bigint | undefined;
  #logInode: bigint | undefined;

  /** The file exists, and `holder` has its lock. */
  constructor(path: string, holder: Holder) {
    this.#path = path;
    this.#holder = holder;
    this.#mark = join(`${path}-shm`, `${holder.name}-${process.pid}`);
    this.#original = fs.statSync(path);
  }

  take(): void {
    const path = this.#path;
    // After a crash, this name's log is the one that counts, whatever links have been made since.
    if (this.#original.nlink > 1 && marksOf(path).length === 0 && !fs.existsSync(`${path}-wal`)) {
      throw new SkuaError(
        'SKUA_STORE_LOCKED',
        `The store ${path} has another name, a hard link, under which it may be open. Keep one name, or use a symbolic link.`,
      );
    }
    const others = this.#placeMark();
    for (const mark of others) fs.rmSync(join(`${path}-shm`, mark), { recursive: true, force: true });
    this.#keepOthersOut();
    // A log without a mark is another program's, which may still have the store open.
    const shared =
      others.length > 0 ? others.some((mark) => mayLive(mark, this.#holder)) : fs.existsSync(`${path}-wal`);
    if (shared) this.#moveToNewFiles();
    this.#inode = inodeOf(path);
  }

  /** Runs the owner's first statements on a new connection, which open the log. */
  admit(driver: Driver, openLog: () => void): void {
    const log = `${this.#path}-wal`;
    // The wasm driver would make the log readable by all, and would not sync its name.
    fs.closeSync(fs.openSync(log, 'a', this.#original.mode));
    this.#giveToOwner(log);
    syncDirectoryOf(log);
    this.#logInode = inodeOf(log);
    // The driver's own lock takes the place of this directory meanwhile.
    this.#lower(driver === 'wasm' ? WASM_BARRIER : NATIVE_BARRIER);
    openLog();
    this.#keepOthersOut();
  }

  get isMarked(): boolean {
    return fs.existsSync(this.#mark);
  }

  /** Throws `OwnershipLost`, or mends what has been removed. Says whether the open log still has its name. */
  verify(): boolean {
    const path = this.#path;
    const marked = this.isMarked;
    if (inodeOf(path) !== this.#inode) throw new OwnershipLost(path, 'was moved, deleted or taken over');
    // A rival places its own mark first, so of the two at least one sees the other.
    if (!marked && (this.#placeMark().length > 0 || inodeOf(path) !== this.#inode)) {
      throw new OwnershipLost(path, 'was taken over by another process');
    }
    this.#keepOthersOut();
    return inodeOf(`${path}-wal`) === this.#logInode;
  }

  release(): void {
    fs.rmSync(this.#mark, { recursive: true, force: true });
    if (marksOf(this.#path).length > 0) return;
    for (const barrier of [NATIVE_BARRIER, WASM_BARRIER]) this.#lower(barrier);
    try {
      fs.rmdirSync(`${this.#path}-shm`);
    } catch {
      // It is gone, or a new owner is in it.
    }
  }

  /** Gives the other marks. */
  #placeMark(): string[] {
    this.#makeDirectory(`${this.#path}-shm`);
    this.#makeDirectory(this.#mark);
    return marksOf(this.#path).filter((mark) => join(`${this.#path}-shm`, mark) !== this.#mark);
  }

  /** A file under either name is left alone: it is a user's own, or a journal that SQLite must roll back. */
  #keepOthersOut(): void {
    for (const barrier of [NATIVE_BARRIER, WASM_BARRIER]) {
      if (fs.existsSync(this.#path + barrier)) continue;
      this.#makeDirectory(this.#path + barrier);
      try {
        if (barrier === NATIVE_BARRIER) fs.writeFileSync(join(this.#path + barrier, 'README'), NOTE);
      } catch {
        // A full disk must not keep the store from opening.
      }
    }
  }

  #lower(barrier: string): void {
    const directory = this.#path + barrier;
    if (!fs.lstatSync(directory, { throwIfNoEntry: false })?.isDirectory()) return;
    if (barrier === NATIVE_BARRIER) fs.rmSync(join(directory, 'README'), { force: true });
    fs.rmdirSync(directory);
  }

  #makeDirectory(directory: string): void {
    if (fs.lstatSync(directory, { throwIfNoEntry: false })?.isDirectory() === false) fs.rmSync(directory);
    fs.mkdirSync(directory, { recursive: true, mode: 0o700 });
    this.#giveToOwner(directory);
  }

  /** What an operator makes as root must not shut the app's own user out. */
  #giveToOwner(path: string): void {
    const { uid, gid } = this.#original;
    if (process.geteuid?.() === 0 && fs.lstatSync(path).uid !== uid) fs.lchownSync(path, uid, gid);
  }

  /** The drafts are inside the mark, so that an owner which has lost its mark cannot put them in place. */
  #moveToNewFiles(): void {
    const path = this.#path;
    const draft = join(this.#mark, 'draft');
    // Whoever else has the store may make one last commit. While the log stays the same, the file gets only its pages.
    let log = readLog(path);
    for (let before: Buffer | undefined; !before?.equals(log); log = readLog(path)) {
      before = log;
      fs.copyFileSync(path, draft, fs.constants.COPYFILE_FICLONE);
    }
    fs.writeFileSync(`${draft}-wal`, log, { mode: this.#original.mode });
    for (const suffix of ['', '-wal']) {
      this.#giveToOwner(draft + suffix);
      sync(draft + suffix);
    }
    // The file goes first: SQLite leaves the log alone on closing if it finds that the file has moved.
    for (const suffix of ['', '-wal']) fs.renameSync(draft + suffix, path + suffix);
  }
}

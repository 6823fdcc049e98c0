// One lock above both drivers, which ignore each other's. It is a listening socket, so it dies with its process, is seen
// from any container that shares the directory, and is also the way to reach its holder.
//
// A contender listens under a name of its own in `<store>-lock/`, and only then tries every other name there. If one
// answers, it withdraws. Of two contenders, the later to listen finds the earlier, so both cannot win. An app does not
// withdraw for a client but waits for it, so no number of clients keeps it out. A name that refuses is dead or not
// listening yet, and the winner removes it; the contender that was not listening yet notices, and withdraws.
//
// The lock can be wrong, for instance when its directory is deleted. `ownership.ts` makes that harmless.

import { createHash, randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from '../../../platform/clock.js';
import { errno } from './failures.js';
import { checkPrivateDirectory, listen, makePrivateDirectory, probe, withShortPath } from './sockets.js';

/** An app keeps the lock until it closes. A client, which is `attach`, keeps it for one batch of calls. */
export type Role = 'app' | 'client';

export interface Lock {
  readonly name: string;
  /** Whether the lock of this name was found with nobody listening. */
  foundDead(name: string): boolean;
  /** Removes those names. The next holder needs them as evidence, until this one has opened the store. */
  removeDead(): void;
  /** Listens again, if the socket has been deleted. */
  restore(): Promise<void>;
  release(): void;
}

/** With neither, the lock is busy. `app` is a connection to the app that was found, which the caller must use or destroy. */
export interface LockAttempt {
  lock?: Lock;
  app?: Socket;
}

/** How long an app waits for clients to let go. */
export const LOCK_PATIENCE_MS = 10_000;

/** A process of the first release may contend for the same store, and would overlook a socket of any other name. */
const PREFIX: Record<Role, string> = { app: 'app', client: 'guest' };
const NAME = /^(app|guest)-[0-9a-f]{12}$/;

export function lockPause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 5 + Math.random() * 30));
}

function newName(role: Role): string {
  return `${PREFIX[role]}-${randomBytes(6).toString('hex')}`;
}

async function probeUntilDead(address: string): Promise<'dead' | 'busy'> {
  for (const giveUpAt = performance.now() + LOCK_PATIENCE_MS; performance.now() < giveUpAt; await lockPause()) {
    const found = await probe(address);
    if (found === 'dead') return found;
    if (found !== 'busy') found.destroy();
  }
  return 'busy';
}

class SocketLock implements Lock {
  readonly name: string;
  readonly #path: string;
  readonly #directory: string;
  readonly #serve: (socket: Socket) => void;
  readonly #dead = new Set<string>();
  #server: Server | undefined;
  #released = false;

  constructor(path: string, role: Role, serve: (socket: Socket) => void) {
    this.name = newName(role);
    this.#path = path;
    this.#directory = `${path}-lock`;
    this.#serve = serve;
  }

  get listening(): boolean {
    return this.#server !== undefined;
  }

  contend(): Promise<LockAttempt> {
    return this.#listenAnd(async (short) => {
      // Apps sort first, and are the ones worth finding.
      for (const name of fs.readdirSync(this.#directory).sort()) {
        if (name === this.name || !NAME.test(name)) continue;
        const outwait = this.name.startsWith('app') && name.startsWith(PREFIX.client);
        const found = await (outwait ? probeUntilDead : probe)(join(short, name));
        if (found === 'busy') return {};
        if (found === 'dead') this.#dead.add(name);
        else if (name.startsWith('app')) return { app: found };
        else return { app: void found.destroy() };
      }
      return fs.existsSync(join(this.#directory, this.name)) ? { lock: this } : {};
    });
  }

  foundDead(name: string): boolean {
    return this.#dead.has(name);
  }

  removeDead(): void {
    for (const name of this.#dead) fs.rmSync(join(this.#directory, name), { force: true });
  }

  async restore(): Promise<void> {
    if (fs.existsSync(join(this.#directory, this.name))) return;
    this.#server?.close();
    // If this fails, the next call tries again.
    await this.#listenAnd(async () => {}).catch(() => {});
    if (this.#released) this.release();
  }

  release(): void {
    this.#released = true;
    this.#server?.close();
    fs.rmSync(join(this.#directory, this.name), { force: true });
    try {
      fs.rmdirSync(this.#directory);
    } catch {
      // Another contender is in it.
    }
  }

  async #listenAnd<Value>(then: (short: string) => Promise<Value>): Promise<Value> {
    makePrivateDirectory(this.#directory, this.#path);
    return withShortPath(this.#directory, async (short) => {
      this.#server = await listen(join(short, this.name), this.#serve);
      return then(short);
    });
  }
}

function pipeOf(path: string): string {
  return `\\\\.\\pipe\\skua-${createHash('sha256').update(path.toLowerCase()).digest('hex')}`;
}

async function findPipe(path: string): Promise<Socket | undefined> {
  const found = await probe(pipeOf(path));
  return typeof found === 'string' ? undefined : found;
}

/** A named pipe has one first instance, and no file to go stale. A client that holds it hangs up on callers. */
async function contendForPipe(path: string, role: Role, serve: (socket: Socket) => void): Promise<LockAttempt> {
  try {
    const server = await listen(pipeOf(path), serve);
    const release = () => void server.close();
    return { lock: { name: newName(role), foundDead: () => true, removeDead() {}, async restore() {}, release } };
  } catch (error) {
    if (errno(error) !== 'EADDRINUSE') throw error;
    return { app: await findPipe(path) };
  }
}

/** The last holder removed the directory just then. libuv reports a bind in a missing directory as EACCES. */
function isRemoval(error: unknown): boolean {
  const { code, syscall } = error as NodeJS.ErrnoException;
  return syscall !== 'mkdir' && (code === 'ENOENT' || (code === 'EACCES' && syscall === 'listen'));
}

/** Tries once to lock the store at the real path `path`. Contenders that meet may both lose, so try again. */
export async function tryLock(path: string, role: Role, serve: (socket: Socket) => void): Promise<LockAttempt> {
  if (process.platform === 'win32') return contendForPipe(path, role, serve);
  const contender = new SocketLock(path, role, serve);
  try {
    const attempt = await contender.contend();
    if (!attempt.lock) contender.release();
    return attempt;
  } catch (error) {
    if (contender.listening) contender.release();
    if (isRemoval(error)) return {};
    throw error;
  }
}

/** A connection to the store's app, if it has one. This does not contend, so it is in nobody's way. */
export async function findApp(path: string): Promise<Socket | undefined> {
  if (process.platform === 'win32') return findPipe(path);
  const directory = `${path}-lock`;
  try {
    checkPrivateDirectory(directory, path);
    for (const name of fs.readdirSync(directory)) {
      if (!NAME.test(name) || !name.startsWith('app')) continue;
      const found = await withShortPath(directory, (short) => probe(join(short, name)));
      if (typeof found !== 'string') return found;
    }
  } catch (error) {
    if (!isRemoval(error)) throw error;
  }
  return undefined;
}

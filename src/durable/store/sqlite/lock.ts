// One lock above both drivers, which ignore each other's. It is a listening socket, so it dies with its process, is seen
// from any container that shares the directory, and is also the way to reach its holder.
//
// A contender listens under a name of its own in `<store>-lock/`, and only then tries every other name there. If one
// answers, it withdraws. Of two contenders, the later to listen finds the earlier, so both cannot win. A name that
// refuses is dead or not listening yet, and is removed; the contender that was not listening yet notices, and withdraws.

import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createConnection, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SkuaError } from '../../../api/errors.js';
import { errno } from './failures.js';

/** An app keeps the lock until it closes. A guest, which is `attach`, keeps it for one batch of calls. */
export type Role = 'app' | 'guest';

export type LockAttempt =
  | { release(): void }
  /** `app` is a connection to the app that was found, which the caller must destroy or use. */
  | { release?: undefined; app: Socket | undefined };

/** macOS allows 104 bytes, Linux 108, and Node cuts a longer path short without a word. */
const MAX_SOCKET_PATH_BYTES = 100;
const NAME = /^(app|guest)-[0-9a-f]{12}$/;
const MAX_NAME_BYTES = 19;

async function listen(address: string, onConnection: (socket: Socket) => void): Promise<Server> {
  const server = createServer((socket) => onConnection(socket.on('error', () => socket.destroy())));
  await once(server.listen({ path: address, exclusive: true }), 'listening');
  // Such as a failed accept when descriptors have run out; the lock still holds.
  return server.on('error', () => {});
}

/** `busy` is a live holder that cannot take a connection now, such as a stopped process whose backlog is full. */
async function probe(address: string): Promise<Socket | 'dead' | 'busy'> {
  const socket = createConnection(address);
  try {
    await once(socket, 'connect');
    return socket.on('error', () => socket.destroy());
  } catch (error) {
    return errno(error) === 'ECONNREFUSED' || errno(error) === 'ENOENT' ? 'dead' : 'busy';
  }
}

/** The directory's mode is all that guards the socket, so one that somebody else could enter is not used. */
function makePrivateDirectory(directory: string, path: string): void {
  try {
    fs.mkdirSync(directory, 0o700);
  } catch (error) {
    if (errno(error) !== 'EEXIST') throw error;
  }
  const stats = fs.lstatSync(directory);
  const trusted = [process.geteuid?.(), fs.statSync(path, { throwIfNoEntry: false })?.uid];
  if (!stats.isDirectory() || !trusted.includes(stats.uid)) {
    throw new SkuaError(
      'SKUA_STORE_LOCKED',
      `The store's lock, ${directory}, is not a directory of the store's owner.`,
    );
  }
  if (stats.mode & 0o077) fs.chmodSync(directory, 0o700);
}

async function withShortPath<Value>(directory: string, use: (short: string) => Promise<Value>): Promise<Value> {
  if (Buffer.byteLength(directory) + MAX_NAME_BYTES <= MAX_SOCKET_PATH_BYTES) return use(directory);
  const base = Buffer.byteLength(tmpdir()) < 60 ? tmpdir() : '/tmp';
  const holder = fs.mkdtempSync(join(base, 'skua-'));
  try {
    fs.symlinkSync(directory, join(holder, 'd'));
    return await use(join(holder, 'd'));
  } finally {
    fs.rmSync(holder, { recursive: true, force: true });
  }
}

async function contend(
  directory: string,
  short: string,
  role: Role,
  serve: (socket: Socket) => void,
): Promise<LockAttempt> {
  const own = `${role}-${randomBytes(6).toString('hex')}`;
  const server = await listen(join(short, own), serve);
  const release = () => {
    server.close();
    fs.rmSync(join(directory, own), { force: true });
    try {
      fs.rmdirSync(directory);
    } catch {
      // Another contender is in it.
    }
  };
  let won = false;
  try {
    // Apps sort first, and are the ones worth finding.
    for (const name of fs.readdirSync(directory).sort()) {
      if (name === own || !NAME.test(name)) continue;
      const found = await probe(join(short, name));
      if (found === 'busy') return { app: undefined };
      if (found === 'dead') fs.rmSync(join(directory, name), { force: true });
      else if (name.startsWith('app')) return { app: found };
      else return { app: void found.destroy() };
    }
    won = fs.existsSync(join(directory, own));
    return won ? { release } : { app: undefined };
  } finally {
    if (!won) release();
  }
}

/** A named pipe has one first instance, and no file to go stale. A guest that holds it hangs up on callers. */
async function contendForPipe(path: string, serve: (socket: Socket) => void): Promise<LockAttempt> {
  const pipe = `\\\\.\\pipe\\skua-${createHash('sha256').update(path.toLowerCase()).digest('hex')}`;
  try {
    const server = await listen(pipe, serve);
    return { release: () => void server.close() };
  } catch (error) {
    if (errno(error) !== 'EADDRINUSE') throw error;
    const found = await probe(pipe);
    return { app: typeof found === 'string' ? undefined : found };
  }
}

/** Tries once to lock the store at the real path `path`. Contenders that meet may both lose, so try again. */
export async function tryLock(path: string, role: Role, serve: (socket: Socket) => void): Promise<LockAttempt> {
  if (process.platform === 'win32') return contendForPipe(path, serve);
  const directory = `${path}-lock`;
  try {
    makePrivateDirectory(directory, path);
    return await withShortPath(directory, (short) => contend(directory, short, role, serve));
  } catch (error) {
    // The last holder removed the directory just then. libuv reports a bind in a missing directory as EACCES.
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (syscall !== 'mkdir' && (code === 'ENOENT' || (code === 'EACCES' && syscall === 'listen')))
      return { app: undefined };
    throw error;
  }
}

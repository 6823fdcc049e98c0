// Listens on and connects to local sockets, in a directory that only the store's owner can enter.

import { once } from 'node:events';
import * as fs from 'node:fs';
import { createConnection, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SkuaError } from '../../../api/errors.js';
import { errno } from './failures.js';

/** macOS allows 104 bytes, Linux 108, and Node cuts a longer path short without a word. */
const MAX_SOCKET_PATH_BYTES = 100;
const MAX_NAME_BYTES = 19;

export async function listen(address: string, onConnection: (socket: Socket) => void): Promise<Server> {
  const server = createServer((socket) => onConnection(socket.on('error', () => socket.destroy())));
  await once(server.listen({ path: address, exclusive: true }), 'listening');
  // Such as a failed accept when descriptors have run out; the lock still holds.
  return server.on('error', () => {});
}

/** `busy` is a live holder that cannot take a connection now, such as a stopped process whose backlog is full. */
export async function probe(address: string): Promise<Socket | 'dead' | 'busy'> {
  const socket = createConnection(address);
  try {
    await once(socket, 'connect');
    return socket.on('error', () => socket.destroy());
  } catch (error) {
    return errno(error) === 'ECONNREFUSED' || errno(error) === 'ENOENT' ? 'dead' : 'busy';
  }
}

/** The directory's mode is all that guards the socket, so one that somebody else could enter is not used. */
export function makePrivateDirectory(directory: string, path: string): void {
  try {
    fs.mkdirSync(directory, 0o700);
  } catch (error) {
    if (errno(error) !== 'EEXIST') throw error;
  }
  checkPrivateDirectory(directory, path);
}

export function checkPrivateDirectory(directory: string, path: string): void {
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

export async function withShortPath<Value>(directory: string, use: (short: string) => Promise<Value>): Promise<Value> {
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

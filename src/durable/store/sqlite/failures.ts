// Turns what a driver or the file system throws into a coded error that names the cause.

import { closeSync, openSync, rmSync, statSync, writeSync } from 'node:fs';
import { describeError, SkuaError } from '../../../api/errors.js';

const NO_ROOM = new Set<string | undefined>(['ENOSPC', 'EDQUOT', 'EFBIG']);
const PROBE_BYTES = 65_536;

export function errno(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

export function sizeOf(path: string): number {
  return statSync(path, { throwIfNoEntry: false })?.size ?? 0;
}

export function isNoRoom(error: unknown): boolean {
  return NO_ROOM.has(errno(error)) || /disk is full/.test(describeError(error));
}

/** The wasm driver calls every failed write an I/O error, and so does SQLite for a quota: ask the file system itself. */
function isOutOfRoom(path: string): boolean {
  const probe = `${path}-skua-probe`;
  try {
    const file = openSync(probe, 'w', 0o600);
    try {
      const end = Math.max(sizeOf(path), sizeOf(`${path}-wal`), sizeOf(`${path}-skua-draft`));
      return writeSync(file, new Uint8Array(PROBE_BYTES), 0, PROBE_BYTES, end) < PROBE_BYTES;
    } finally {
      closeSync(file);
      rmSync(probe);
    }
  } catch (error) {
    return NO_ROOM.has(errno(error));
  }
}

export function damaged(path: string, reason: string): SkuaError {
  return new SkuaError(
    'SKUA_STORE_CORRUPT',
    `The store ${path} is damaged (${reason}). Restore it from a backup, and delete ${path}-wal first: an old log damages the copy.`,
  );
}

/** Whatever a driver or the file system threw, as a coded error. The wasm driver gives only SQLite's messages. */
export function storeFailure(path: string, error: unknown): SkuaError {
  if (error instanceof SkuaError) return error;
  const message = describeError(error);
  if (errno(error) === 'ERR_ACCESS_DENIED') {
    const { permission, resource } = error as { permission?: string; resource?: string };
    const cause = permission ? `It denies ${`${permission} ${resource ?? ''}`.trim()}.` : message;
    return new SkuaError(
      'SKUA_STORE_FAILED',
      `The store ${path} cannot be used under Node's permission model. ${cause} A SQLite store needs a thread, its directory and fsync, which current releases of Node forbid whatever the flags. Run without the permission model, or use PostgreSQL.`,
    );
  }
  if (/malformed|not a database|no such (table|column)/.test(message)) return damaged(path, message);
  if (/database is locked/.test(message)) {
    return new SkuaError('SKUA_STORE_LOCKED', `The store ${path} is open in another SQLite program. Close that first.`);
  }
  if (isNoRoom(error) || (/I\/O error/.test(message) && isOutOfRoom(path))) {
    return new SkuaError('SKUA_STORE_FULL', `There is no room to write the store ${path}. Nothing of this was stored.`);
  }
  return new SkuaError('SKUA_STORE_FAILED', `The store ${path} cannot be used: ${message}`);
}

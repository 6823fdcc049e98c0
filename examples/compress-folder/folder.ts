import { closeSync, lstatSync, openSync, readdirSync, readSync } from 'node:fs';
import { join } from 'node:path';
import type { Part } from './tasks.js';

/** A huge file is many items, so that it needs little memory, uses every core, and a crash repeats little of it. */
const PART_BYTES = 2 ** 20;
/** Past this, the page cache cannot be trusted to keep what was read ahead. */
const READ_AHEAD_BYTES = 2 ** 30;

export interface Folder {
  files: number;
  bytes: number;
  parts: Part[];
  /** Links, which may loop or lead outside, and pipes, sockets and devices, which may never end. */
  notFiles: number;
  /** Each path that could not be read, and the error's code. */
  unreadable: Map<string, string>;
  /** When each file had last changed as it was listed. */
  changedAt: Map<string, number>;
}

/** Lists every regular file below `root`. Throws if `root` itself cannot be listed. */
export function listFolder(root: string): Folder {
  const folder: Folder = { files: 0, bytes: 0, parts: [], notFiles: 0, unreadable: new Map(), changedAt: new Map() };
  const scratch = Buffer.allocUnsafe(PART_BYTES);
  const pending = readdirSync(root).map((name) => join(root, name));
  for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
    try {
      const entry = lstatSync(path);
      if (entry.isDirectory()) {
        for (const name of readdirSync(path)) pending.push(join(path, name));
      } else if (entry.isFile()) {
        readAhead(path, Math.min(entry.size, READ_AHEAD_BYTES - folder.bytes), scratch);
        addFile(folder, path, entry.size, entry.ctimeMs);
      } else {
        folder.notFiles++;
      }
    } catch (error) {
      folder.unreadable.set(path, (error as NodeJS.ErrnoException).code ?? String(error));
    }
  }
  return folder;
}

function addFile(folder: Folder, path: string, size: number, changedAt: number): void {
  folder.files++;
  folder.bytes += size;
  folder.changedAt.set(path, changedAt);
  for (let start = 0; start === 0 || start < size; start += PART_BYTES) {
    folder.parts.push({ path, start, length: Math.min(PART_BYTES, size - start) });
  }
}

/** Whichever run came first would otherwise wait for the disk, and the speed-up would measure that. */
function readAhead(path: string, bytes: number, scratch: Buffer): void {
  const file = openSync(path, 'r');
  try {
    for (let start = 0; start < bytes; start += scratch.length) readSync(file, scratch);
  } finally {
    closeSync(file);
  }
}

/** Whether a file has been written to or removed since it was listed. */
export function hasChanged(folder: Folder, path: string): boolean {
  try {
    return lstatSync(path).ctimeMs !== folder.changedAt.get(path);
  } catch {
    return true;
  }
}

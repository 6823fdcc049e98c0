// Flushes files and their names to disk.

import { closeSync, fsyncSync, openSync } from 'node:fs';
import { dirname } from 'node:path';

export function sync(path: string, flags = 'r+'): void {
  const file = openSync(path, flags);
  try {
    fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

export function syncDirectoryOf(path: string): void {
  if (process.platform !== 'win32') sync(dirname(path), 'r');
}

// Copies an open store to a new file, which is whole or absent after a crash.

import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { describeError, SkuaError } from '../../../api/errors.js';
import type { Connection } from './driver.js';
import { isNoRoom, sizeOf } from './failures.js';
import { sync, syncDirectoryOf } from './flush.js';

/** What skua or SQLite may put beside a store, and may delete. */
const SIDE_FILE = /^(-wal|-shm|-journal|-lock|\.lock|-skua-.*)$/;

function refuseTaken(store: string, target: string): void {
  const refusal = (reason: string) => new SkuaError('SKUA_INVALID_OPTION', `The backup's path ${target} ${reason}.`);
  if (!fs.statSync(dirname(target), { throwIfNoEntry: false })?.isDirectory()) {
    throw refusal('is in a directory that does not exist');
  }
  const real = join(fs.realpathSync.native(dirname(target)), basename(target));
  if (real === store) throw refusal('is the store itself');
  if (real.startsWith(store) && SIDE_FILE.test(real.slice(store.length).split(sep)[0])) {
    throw refusal("is among the store's own files");
  }
  if (fs.lstatSync(target, { throwIfNoEntry: false })) throw refusal('exists already, and a backup replaces nothing');
  if (sizeOf(`${target}-wal`) > 0) throw refusal("has another store's log beside it, which would damage the copy");
}

export function backUp(connection: Connection, store: string, target: string): void {
  const draft = join(dirname(target), `.skua-backup-${randomBytes(6).toString('hex')}`);
  try {
    refuseTaken(store, target);
    fs.writeFileSync(draft, '', { flag: 'wx', mode: fs.statSync(store).mode });
    try {
      connection.run('VACUUM INTO ?', [draft]);
      sync(draft);
      // The copy may have taken a while.
      refuseTaken(store, target);
      fs.renameSync(draft, target);
      syncDirectoryOf(target);
    } finally {
      connection.rollback();
      fs.rmSync(draft, { force: true });
    }
  } catch (error) {
    if (error instanceof SkuaError) throw error;
    const message = `The backup ${target} could not be written: ${describeError(error)}`;
    throw new SkuaError(isNoRoom(error) ? 'SKUA_STORE_FULL' : 'SKUA_STORE_FAILED', message);
  }
}

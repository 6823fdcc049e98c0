/** Opens the file behind `lines(path)`, and refuses what has no byte ranges to hand to workers. */
import type { FileHandle } from 'node:fs/promises';
import { type OpenFile, unreadable } from '../../../codec/lines.js';

const fs = process.getBuiltinModule('node:fs');

const USE_A_STREAM = 'Read it with node:readline, and pass that as the source';

export interface HeldFile {
  file: OpenFile;
  handle: FileHandle;
}

/** Holding the file open means that every range comes from the same one, even if it is renamed or deleted meanwhile. */
export async function openFile(path: string): Promise<HeldFile> {
  let handle: FileHandle | undefined;
  try {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    handle = await fs.promises.open(path, fs.constants.O_RDONLY | (fs.constants.O_NONBLOCK ?? 0));
    const stats = await handle.stat();
    const { size, dev, ino } = stats;
    if (stats.isDirectory()) throw new Error('it is a folder');
    if (!stats.isFile()) throw new Error(`it is a pipe or a device. ${USE_A_STREAM}`);
    // The files of /proc claim to be empty. An ordinary one that has just been written to says so when asked again.
    if (size === 0 && (await handle.read(Buffer.alloc(1), 0, 1, 0)).bytesRead > 0 && (await handle.stat()).size === 0) {
      throw new Error(`the system does not give its size. ${USE_A_STREAM}`);
    }
    return { file: { path, fd: handle.fd, size, dev, ino }, handle };
  } catch (error) {
    await handle?.close();
    throw unreadable(path, error);
  }
}

/** Nothing was written, so a failure to close loses nothing. */
export function closeFile(opening: Promise<HeldFile> | undefined): Promise<void> | undefined {
  return opening?.then(({ handle }) => handle.close()).catch(() => {});
}

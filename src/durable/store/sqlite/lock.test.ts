import { mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { startChild } from '../../fixtures/processes.js';
import { scratchFiles } from '../../fixtures/scratch.js';
import { tryLock } from './lock.js';
import { sqlite } from './store.js';

const newFile = scratchFiles();
const open = (path) => sqlite(path).open({ create: true });
const LOCKED = { code: 'SKUA_STORE_LOCKED' };

describe("the store's lock", () => {
  it('keeps a second process out, under any name and while the first is stopped, until the first is killed', async () => {
    const [path, link] = [newFile(), newFile()];
    symlinkSync(path, link);
    const owner = startChild(link, { submitOnly: true, stay: true });
    expect(await owner.next()).toEqual({ ids: [] });
    await expect(open(link)).rejects.toMatchObject(LOCKED);
    owner.child.kill('SIGSTOP');
    await expect(open(path)).rejects.toMatchObject(LOCKED);
    await owner.kill();
    await (await open(path)).close();
    expect(readdirSync(dirname(path))).toEqual(['jobs.db']);
  });

  it('works at a path too long for a socket', async () => {
    const directory = join(dirname(newFile()), 'long é '.repeat(25));
    mkdirSync(directory);
    const store = await open(join(directory, 'jobs.db'));
    await expect(open(join(directory, 'jobs.db'))).rejects.toMatchObject(LOCKED);
    await store.close();
    expect(readdirSync(directory)).toEqual(['jobs.db']);
  });

  it("names a client's socket as the first release does, so that each sees the other", async () => {
    const { lock } = await tryLock(newFile(), 'client', (socket) => socket.destroy());
    lock.release();
    expect(lock.name).toMatch(/^guest-[0-9a-f]{12}$/);
  });

  it('has one holder at a time among many contenders', async () => {
    const path = newFile();
    let holders = 0;
    async function contend() {
      for (let won = 0; won < 5; await new Promise((resolve) => setTimeout(resolve, Math.random() * 10))) {
        const { lock, app } = await tryLock(path, 'app', (socket) => socket.destroy());
        app?.destroy();
        if (!lock) continue;
        expect(++holders).toBe(1);
        await new Promise((resolve) => setTimeout(resolve, 2));
        holders--;
        won++;
        lock.release();
      }
    }
    await Promise.all(Array.from({ length: 6 }, contend));
  });
});

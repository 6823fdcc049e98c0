import * as fs from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startChild, startProgram } from '../../fixtures/processes.js';
import { scratchFiles } from '../../fixtures/scratch.js';
import { attach } from '../../index.js';
import { Database } from './database.js';
import { ask, ownDriver } from './fixtures/files.js';
import { tryLock } from './lock.js';
import { sqlite } from './store.js';
import { frameOf, GREETING, MAX_CALL_BYTES, receive } from './wire.js';

const newFile = scratchFiles();
const PATIENCE = { timeout: 45_000, interval: 5 };
const job = (store, fields) => ({
  id: store.newId(),
  kind: 'job',
  name: 'echo',
  priority: 0,
  input: Buffer.of(1),
  ...fields,
});
const list = (store) => store.list({ kinds: ['job', 'workflow'], order: 'oldest', limit: 100 });

async function open(path, role) {
  const store = await sqlite(path, role).open({ create: true });
  onTestFinished(() => store.close());
  return store;
}

/** Stands in for an app that commits a client's first call, and dies before it can answer. */
async function dieAfterCommit(path) {
  let onDeath = () => {};
  const death = new Promise((resolve) => (onDeath = resolve));
  const { lock } = await tryLock(path, 'app', (socket) => {
    socket.write(frameOf(GREETING, MAX_CALL_BYTES));
    receive(socket, MAX_CALL_BYTES, (call) => {
      const database = new Database({ path, create: false, wasmDriver: ownDriver }, false, lock);
      onDeath(database.answer([call]).replies[0].value.value);
      database.close();
      lock.release();
      socket.destroy();
    });
  });
  return { death };
}

describe('clients', () => {
  it('lose and double nothing, when they start first and their worker is killed again and again', async () => {
    const path = newFile();
    const clients = ['a', 'b', 'c'].map((name) =>
      startProgram(new URL('./fixtures/client.mjs', import.meta.url), [path, name]),
    );
    await vi.waitUntil(() => fs.existsSync(path), PATIENCE);
    const operator = await attach(path);
    onTestFinished(() => operator.close());
    const completed = async () => (await operator.stats()).jobs.completed;
    let worker = startChild(path, { stay: true });
    expect(await Promise.all(clients.map((client) => client.next()))).toEqual(['working', 'working', 'working']);
    for (let kills = 0; kills < 3; kills++) {
      const before = await completed();
      await vi.waitUntil(async () => (await completed()) > before + 30, PATIENCE);
      expect(await worker.kill()).toMatchObject({ signal: 'SIGKILL', stderr: '' });
      worker = startChild(path, { stay: true });
    }
    for (const { child } of clients) child.stdin.end();
    const accepted = Object.assign({}, ...(await Promise.all(clients.map((client) => client.next()))));
    for (const { ended } of clients) expect(await ended).toEqual({ code: 0, signal: null, stderr: '' });
    const stored = await operator.list({ limit: 10_000 });
    expect(Object.fromEntries(stored.map(({ id, result }) => [id, result]))).toEqual(accepted);
  });

  it('repeat a write whose answer was lost, and get that answer without a second effect', async () => {
    const path = newFile();
    const client = await open(path, 'client');
    const runs = [
      job(client, { kind: 'workflow' }),
      job(client, { key: 'k', keepKeyMs: 0 }),
      job(client, { key: 'k', keepKeyMs: 0 }),
    ];
    const answers = [];
    for (const write of [
      () => client.add(runs),
      () => client.post(runs[0].id, [{ type: 'signal', ref: 'a' }]),
      () => client.cancel(runs[1].id),
    ]) {
      const { death } = await dieAfterCommit(path);
      answers.push(await write());
      expect(await death).toEqual(answers.at(-1));
    }
    expect(answers).toEqual([[runs[0].id, runs[1].id, runs[1].id], true, true]);
    expect((await list(client)).map(({ id }) => id)).toEqual([runs[0].id, runs[1].id]);
    expect(await client.events(runs[0].id, 0, 10)).toHaveLength(1);
  });

  it('lose nothing when a write goes to a second owner, which has used the id that the first gave it', () => {
    const [path, copy] = [newFile(), newFile()];
    const openFile = (path) => new Database({ path, create: true, wasmDriver: ownDriver }, false);
    openFile(path).close();
    fs.copyFileSync(path, copy);
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now());
    onTestFinished(() => clock.mockRestore());
    const [mine, other] = ['mine', 'other'].map((client) => ({
      number: 1,
      method: 'add',
      args: [[job({ newId: () => 'provisional' })]],
      receipt: { client, oldestOpen: 1 },
    }));
    const [first, second] = [openFile(path), openFile(copy)];
    first.answer([mine]);
    second.answer([other, mine]);
    const stored = ask(second, 'list', { kinds: ['job'], order: 'oldest', limit: 10 }).value;
    for (const database of [first, second]) database.close();
    expect(stored).toHaveLength(2);
  });

  it('get no id that the app has made and not yet used', async () => {
    const path = newFile();
    const [app, client] = [await open(path, 'app'), await open(path, 'client')];
    const adding = client.add(Array.from({ length: 5000 }, () => job(client)));
    const own = new Set();
    let added = false;
    void adding.then(() => (added = true));
    while (!added) {
      for (let count = 0; count < 100; count++) own.add(app.newId());
      await new Promise(setImmediate);
    }
    expect((await adding).filter((id) => own.has(id))).toEqual([]);
  });

  it('hear of a run that another client finishes while there is no app', async () => {
    const path = newFile();
    const [waiter, canceller] = [await attach(path, { create: true }), await open(path, 'client')];
    onTestFinished(() => waiter.close());
    const { id } = await waiter.enqueue('echo');
    const result = waiter.result(id).catch(({ name }) => name);
    await waiter.status(id);
    await canceller.cancel(id);
    expect(await result).toBe('AbortError');
  });

  it('find an app whose socket was deleted, and leave the store to it', async () => {
    const path = newFile();
    const app = await open(path, 'app');
    fs.rmSync(`${path}-lock`, { recursive: true });
    const client = await open(path, 'client');
    const added = [...(await client.add([job(client)])), ...(await app.add([job(app)]))];
    expect((await list(app)).map(({ id }) => id).sort()).toEqual(added.sort());
  });
});

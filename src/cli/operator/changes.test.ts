import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { eventually, filePool, newJournal, reaches, testApp } from '../../durable/fixtures/harness.js';
import { scratchFiles } from '../../durable/fixtures/scratch.js';
import { attach, versions } from '../../durable/index.js';
import { backupCommand } from './backup.js';
import { cancelCommand, retryCommand } from './controls.js';
import { deadLettersCommand } from './dead-letters.js';
import { skua } from './fixtures/skua.js';
import { listCommand } from './list.js';
import { pauseCommand, resumeCommand } from './pausing.js';
import { showCommand } from './show.js';
import { signalCommand } from './signal.js';
import { statsCommand } from './stats.js';
import { enqueueCommand, runScheduleCommand, startCommand } from './submitting.js';

const newFile = scratchFiles();
const pool = filePool();
let mended = false;
const workflows = {
  payouts: versions({ 3: async (_, wf) => [await wf.waitFor('approval'), await wf.waitFor('approval')] }),
  stepping: (_, wf) => wf.step('only', 'echo'),
  broken: () => (mended ? 'mended' : new Promise(() => {})),
  async saga(input, wf) {
    await wf.step('charge', 'act', input, { compensate: 'undo', backoff: { initialMs: 0 } });
    throw new Error('no stock');
  },
};

/** `run` calls a command in this process, on the app's store, and gives what it printed. */
async function site() {
  const store = newFile();
  const [log, error] = ['log', 'error'].map((method) => vi.spyOn(console, method).mockImplementation(() => {}));
  onTestFinished(() => void vi.restoreAllMocks());
  async function run(command, ...args) {
    for (const spy of [log, error]) spy.mockClear();
    await command.run([store, ...args]);
    return { out: log.mock.calls.join('\n'), remarks: error.mock.calls.join('\n') };
  }
  return { store, run, app: await testApp({ pool, store, workflows }) };
}

test('adds work once for a key, from a value or a file, and can wait for its result', async () => {
  const { app, run, store } = await site();
  const first = await run(enqueueCommand, 'echo', '{"id":"1001"}', '--key', 'k');
  expect(await app.result(first.out)).toEqual({ id: '1001' });
  expect(await run(enqueueCommand, 'echo', '2', '--key', 'k')).toEqual({
    out: first.out,
    remarks: expect.stringContaining('nothing was added'),
  });
  const file = newFile();
  writeFileSync(file, '\ufeff["é"]\r\n');
  expect(await skua('enqueue', store, 'echo', '--input', file, '--wait')).toMatchObject({
    status: 0,
    stdout: '[\n  "é"\n]\n',
  });
  writeFileSync(file, '{"id":9007199254740993}');
  await expect(run(enqueueCommand, 'echo', '--input', file)).rejects.toThrow('9007199254740993 cannot be held');
  await expect(run(enqueueCommand, 'act', '{"label":"it","fail":1}', '--wait')).rejects.toThrow(
    /^The job \S+ of "act" failed: .*it failed/,
  );
  expect((await run(enqueueCommand, 'ecoh', 'no', '--text')).remarks).toContain('never had work for "ecoh"');
});

test('pauses and resumes a task, runs a schedule now, and backs the store up', async () => {
  const { app, run } = await site();
  await app.schedule('yearly', { cron: '0 0 1 1 *', task: 'echo', input: 'ran' });
  await run(pauseCommand, 'echo');
  const { out: id } = await run(runScheduleCommand, 'yearly');
  expect((await run(statsCommand)).out).toMatch(/echo \(paused\) +1 /);
  const copy = newFile();
  await run(backupCommand, copy);
  await expect(run(backupCommand, copy)).rejects.toThrow(copy);
  await run(resumeCommand, 'echo');
  await expect(run(resumeCommand, '--task', 'echo')).rejects.toThrow('not paused');
  await using restored = await attach(copy);
  expect([await app.result(id), (await restored.status(id)).state]).toEqual(['ran', 'pending']);
});

test('says why work is pending, and which counts are totals', async () => {
  const { app, run } = await site();
  await app.pauseTask('echo');
  const { id } = await app.enqueue('echo', 1, { runAt: Date.UTC(9000, 0) });
  const instance = await app.start('stepping');
  expect((await run(listCommand)).out).toContain('paused task echo, due time 9000-01-01T00:00:00Z');
  expect((await run(showCommand, id)).out).toMatch(/waits for +paused task echo\nwaits for +due time 9000-01-01T/);
  await eventually(async () =>
    expect((await run(showCommand, instance.id)).out).toMatch(/waits for +paused task echo/),
  );
  expect((await run(statsCommand)).out).toMatch(
    /^now .*\nqueued +2\n +of them delayed +1\n.*\never .*\ncompleted +0\n.*\necho \(paused\) +2 +1 /s,
  );

  const waiting = run(enqueueCommand, 'echo', '--key', 'held', '--wait').catch(({ message }) => message);
  await eventually(() => expect(console.error).toHaveBeenCalledWith('It waits for the paused task echo.'));
  const held = await app.find('held');
  await app.cancel(held.id);
  expect(await waiting).toBe(`The job ${held.id} of "echo" was cancelled.`);
});

test('replays all dead letters but those whose key another run holds', async () => {
  const { app, run } = await site();
  const dying = { maxAttempts: 1, retryOnError: true };
  const [held, free] = await app.enqueueMany('act', Array(2).fill({ fail: 1 }), { ...dying, key: (_, at) => `${at}` });
  for (const { id } of [held, free]) await reaches(app, id, 'failed');
  const holder = await app.enqueue('act', {}, { key: '0' });
  const { out, remarks } = await run(deadLettersCommand, 'replay', '--all', '--json');
  expect([JSON.parse(out), remarks]).toEqual([
    { replayed: [free.id], missing: [] },
    expect.stringContaining(holder.id),
  ]);
  await expect(run(retryCommand, held.id)).rejects.toThrow(`${holder.id} now holds its key`);
  expect(await app.deadLetters.list()).toMatchObject([{ id: held.id }]);
});

test('takes a key for an id, and does not choose between two names', async () => {
  const { app, run } = await site();
  const job = await app.enqueue('act', { fail: 2 }, { key: '7', maxAttempts: 1, retryOnError: true });
  await reaches(app, job.id, 'failed');
  await run(deadLettersCommand, 'replay', '7');
  await reaches(app, job.id, 'failed');
  const { out: id } = await run(startCommand, 'payouts', '--key', '7');
  await expect(run(cancelCommand, '7')).rejects.toThrow(new RegExp(`${id}.*\\n.*${job.id}`));
  await run(retryCommand, '7 ', '--name', 'act');
  await reaches(app, job.id, 'completed');
  await expect(run(retryCommand, job.id)).rejects.toThrow('is completed');
  await expect(run(showCommand, '8')).rejects.toThrow('id or key "8"');

  await run(signalCommand, '7', 'approval', '1', '--wait', 'approval');
  await expect(run(signalCommand, '7', 'approval', '2', '--wait', 'approval')).rejects.toThrow('has been answered');
  await eventually(async () => expect((await app.status(id)).waitingFor).toMatchObject([{ wait: 'approval#2' }]));
  expect((await run(showCommand, id)).out).toMatch(/version +3\n.*waits for +signal approval#2/s);
});

test('resumes all that are parked, and says when that retries a compensation', async () => {
  const { app, run } = await site();
  const journal = newJournal();
  const saga = await app.start('saga', { undo: { failUntil: journal.gate() } });
  const broken = await app.start('broken');
  const [{ deadLetterId }] = await Promise.all([saga, broken].map(({ id }) => reaches(app, id, 'parked')));
  mended = true;
  journal.open();
  expect((await run(resumeCommand, '--all', '--name', 'broken')).out).toBe('Asked 1 parked instance to try again.');
  expect((await run(resumeCommand, saga.id)).out).toContain(`compensation ${deadLetterId}`);
  expect(await app.result(broken.id)).toBe('mended');
  await expect(app.result(saga.id)).rejects.toThrow('no stock');
});

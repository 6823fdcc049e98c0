import { expect, it, onTestFinished } from 'vitest';
import { eventually, fileApp, filePool } from '../fixtures/harness.js';

const { run } = await fileApp(filePool());

/** Takes the place of the test runner's listeners, and gives the messages of what it hears. */
function unhandledRejections() {
  const heard = [];
  const others = process.listeners('unhandledRejection');
  process.removeAllListeners('unhandledRejection').on('unhandledRejection', (error) => heard.push(error.message));
  onTestFinished(() => {
    process.removeAllListeners('unhandledRejection');
    for (const listener of others) process.on('unhandledRejection', listener);
  });
  return heard;
}

const failing = (wf) => wf.step('bad', 'act', { label: 'step', fail: 1 });

it.each([
  ['a helper', async (wf) => void (await failing(wf))],
  ['then', (wf) => failing(wf).then(String)],
  ['finally', (wf) => failing(wf).finally(String)],
  ['Promise.all', (wf) => Promise.all([failing(wf)])],
  [
    'a helper that throws by itself',
    (wf) => wf.step('good', 'noop').then(() => Promise.reject(new Error('step failed'))),
  ],
])('lets a promise from %s reject long before it is awaited', async (_, derive) => {
  const heard = unhandledRejections();
  const message = await run(async (wf) => {
    await wf.step('first', 'noop');
    const derived = derive(wf);
    await wf.step('meanwhile', 'noop', 0, { delayMs: 30 });
    return derived.catch((error) => error.message);
  });
  expect([message, heard]).toEqual(['step failed', []]);
});

it("leaves the host's own rejections unhandled, though they happen while workflow code runs", async () => {
  const heard = unhandledRejections();
  let tellHost: () => void;
  void new Promise((resolve) => {
    tellHost = resolve;
  }).then(() => {
    void Promise.reject(new Error('made by the host'));
    throw new Error('thrown by the host');
  });
  await run(async (wf) => {
    await wf.step('first', 'noop');
    tellHost();
  });
  await eventually(() => expect(heard.sort()).toEqual(['made by the host', 'thrown by the host']));
});

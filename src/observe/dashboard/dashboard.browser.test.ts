import { expect, test } from 'vitest';
import { reaches, testApp } from '../../durable/fixtures/harness.js';
import { Gate, rejection, upTo } from '../../pool/fixtures/harness.js';
import { follow, open, press, shows, tile } from '../fixtures/page.js';
import {
  AWKWARD,
  deadJob,
  failsOnce,
  newApp,
  newDashboard,
  newPool,
  ONE_ATTEMPT,
  waitingOrder,
} from '../fixtures/sources.js';

const MARKUP = '<img src=x><b>bold</b>';

async function tabTo(page, text) {
  for (const _ of upTo(60)) {
    await page.keyboard.press('Tab');
    if (await page.evaluate((wanted) => document.activeElement.textContent.startsWith(wanted), text)) return;
  }
  throw new Error(`The keyboard does not reach "${text}"`);
}

test("follows a pool's depth, workers and staleness, and draws its charts", async () => {
  const pool = newPool({ staleAfterMs: { nap: 1 } });
  const dashboard = await newDashboard(pool, { title: MARKUP });
  const page = await open(dashboard.url);
  const gate = new Gate();
  const calls = upTo(5).map(() => pool.run('hold', gate.id));
  await shows(tile(page, 'Queued'), /^4$/);
  await shows(page.getByRole('region', { name: 'Workers' }), /busy/);
  await shows(page.getByRole('region', { name: 'Queue depth' }), /queued 4/);
  await shows(page.getByRole('row', { name: /^nap/ }), /stale/);
  gate.open();
  await Promise.all(calls);
  await shows(tile(page, 'Completed'), /^5$/);

  // Axes and grids are grey, so a coloured pixel is data.
  const coloured = (canvases) =>
    canvases.map((canvas) => {
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      return data.some((red, at) => at % 4 === 0 && data[at + 3] > 200 && Math.abs(red - data[at + 2]) > 80);
    });
  await expect.poll(() => page.locator('canvas').evaluateAll(coloured)).toEqual([true, true, true]);
  expect(await page.title()).toBe(`${MARKUP} · skua`);
  expect(page.url()).not.toContain(dashboard.token);

  await dashboard.close();
  await shows(page.getByRole('alert'), /does not answer/);
});

test('an approval is found and answered by keyboard alone', async () => {
  const { app } = await newApp();
  const id = await waitingOrder(app);
  const page = await open((await newDashboard(app)).url);
  await shows(tile(page, 'Waiting workflows'), /^1$/);
  await tabTo(page, 'Waiting workflows');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('table'), /waits for approval/);
  await tabTo(page, id);
  await page.keyboard.press('Enter');
  await shows(page.getByRole('region', { name: 'History' }), /step\s+charge\s+echo\s+completed/);
  await tabTo(page, 'Approve');
  // The focus must outlast a refresh.
  for (const _ of upTo(2)) await page.waitForResponse(/api\/runs\/\w+$/);
  await page.keyboard.press('Enter');
  expect(await app.result(id)).toEqual({ approved: true });
  await shows(page.getByRole('region', { name: 'Result' }), /approved: true/);
});

test('a wait takes any JSON value, an instance can be cancelled, and schedules are listed', async () => {
  const { app } = await newApp();
  const [answered, cancelled] = [await waitingOrder(app), await waitingOrder(app, 1, { key: 'second' })];
  await app.schedule('yearly', { cron: '0 0 1 1 *', timezone: 'Europe/Oslo', task: 'echo' });
  const page = await open((await newDashboard(app)).url);
  await follow(page, 'Runs');
  await follow(page, answered);
  await page.getByLabel('JSON value').fill('no');
  await press(page, 'Send');
  await shows(page.getByRole('status'), /not JSON/);
  await page.getByLabel('JSON value').fill('9007199254740993');
  await press(page, 'Send');
  await shows(page.getByRole('status'), /cannot be held exactly/);
  await page.getByLabel('JSON value').fill('{"by":"ops"}');
  await press(page, 'Send');
  expect(await app.result(answered)).toEqual({ approved: { by: 'ops' } });

  await page.goBack();
  await page.getByLabel('Id or key').fill('second');
  await press(page, 'Find');
  await expect.poll(() => page.locator('tbody a').allInnerTexts()).toEqual([cancelled]);
  await follow(page, cancelled);
  await press(page, 'Cancel');
  await press(page, 'Cancel it');
  await reaches(app, cancelled, 'cancelled');

  await follow(page, 'Schedules');
  await shows(page.getByRole('table'), /yearly\s+0 0 1 1 \*\s+Europe\/Oslo\s+echo/);
});

test('dead letters are replayed, and discarded after a question; names, inputs and errors stay text', async () => {
  const { app } = await newApp();
  const replayed = await deadJob(app, failsOnce('again'));
  await deadJob(app, ['fail', MARKUP, { ...ONE_ATTEMPT, key: MARKUP }]);
  const page = await open((await newDashboard(app)).url);
  const staysText = async (text) => {
    await shows(page.getByRole('main'), text);
    expect(await page.locator('main img').count()).toBe(0);
  };
  await staysText(AWKWARD.slice(0, 13));
  await follow(page, 'Runs');
  await staysText(MARKUP);
  await follow(page, /^Dead letters/);
  const hopeless = page.getByRole('article', { name: /^fail / });
  await hopeless.locator('summary').click();
  await staysText(`'${MARKUP}'`);

  await press(hopeless, 'Discard');
  await page.getByRole('dialog').waitFor();
  await page.keyboard.press('Escape');
  await press(page.getByRole('article', { name: /^faulty / }), 'Replay');
  expect((await reaches(app, replayed, 'completed')).result.value).toBe('again');
  expect(await app.deadLetters.list()).toHaveLength(1);
  await press(hopeless, 'Discard');
  await press(page, 'Discard it');
  await shows(page.getByRole('main'), /no dead letters/);
  expect(await app.deadLetters.list()).toEqual([]);
});

test('without the token the page reads, and asks for it before a change', async () => {
  const pool = newPool();
  await rejection(pool.run(...failsOnce()));
  const dashboard = await newDashboard(pool, { token: 'a+b&c#%d' });
  const page = await open(new URL('/#/dead-letters', dashboard.url).href);
  await press(page, 'Replay');
  await page.getByLabel('Token').fill(dashboard.token);
  expect(pool.deadLetters.list()).toHaveLength(1);
  await press(page, 'Unlock');
  await press(page, 'Replay');
  await expect.poll(() => pool.stats().completed).toBe(1);
});

test('follows dark mode, and fits a phone', async () => {
  const dashboard = await newDashboard(newPool(), { allowedHosts: ['ops.example'], token: 'a+b&c#%d-and-some-more' });
  const page = await open(dashboard.url, { colorScheme: 'dark', viewport: { width: 375, height: 700 } });
  await shows(page.getByRole('main'), /Throughput/);
  const ground = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
  expect(await ground()).toBeLessThan(40);
  await page.emulateMedia({ colorScheme: 'light' });
  expect(await ground()).toBeGreaterThan(220);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
});

test('with 100,000 jobs it loads a page of them at a time', { timeout: 300_000 }, async () => {
  const app = await testApp({});
  const ids = [];
  for (const batch of upTo(20)) {
    const jobs = upTo(5000).map((index) => app.enqueue('echo', index, { key: `${batch}/${index}` }));
    for (const { id } of await Promise.all(jobs)) ids.push(id);
  }
  const page = await open((await newDashboard(app)).url);
  await shows(tile(page, 'Queued'), /^100,000$/);
  const listed = () => expect.poll(() => page.locator('tbody a').allInnerTexts());
  await follow(page, 'Runs');
  await listed().toEqual(ids.slice(-50).reverse());
  await follow(page, 'Older');
  await listed().toEqual(ids.slice(-100, -50).reverse());
  await page.getByLabel('Id or key').fill('0/7');
  await press(page, 'Find');
  await listed().toEqual([ids[7]]);

  const sizes = await page.evaluate(() =>
    performance
      .getEntriesByType('resource')
      .filter(({ name }) => name.includes('/api/'))
      .map(({ decodedBodySize }) => decodedBodySize),
  );
  expect(Math.max(...sizes)).toBeGreaterThan(1000);
  expect(Math.max(...sizes)).toBeLessThan(20_000);
});

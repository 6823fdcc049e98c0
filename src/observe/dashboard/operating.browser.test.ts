import { describe, expect, test } from 'vitest';
import { reaches } from '../../durable/fixtures/harness.js';
import { Gate, rejection, upTo } from '../../pool/fixtures/harness.js';
import { follow, open, press, shows, tile } from '../fixtures/page.js';
import { deadJob, failsOnce, newApp, newDashboard, newPool, ONE_ATTEMPT, waitingOrder } from '../fixtures/sources.js';
import { formatSpan } from '../text.js';

/** PostgreSQL's ids have hyphens. */
const RUN_REQUEST = /api\/runs\/[\w-]+$/;
const PHONE = { viewport: { width: 390, height: 800 } };

async function openAt(source, place, options = {}) {
  const dashboard = await newDashboard(source);
  const page = await open(dashboard.url, options);
  await page.goto(new URL(`/#/${place}`, dashboard.url).href);
  return Object.assign(page, { dashboard });
}

const main = (page) => page.getByRole('main');
const card = (page, name) => page.getByRole('region', { name, exact: true });

async function deadJobs(app, task, count, input: unknown = 'no') {
  const accepted = await Promise.all(
    upTo(count).map((index) => app.enqueue(task, input, { ...ONE_ATTEMPT, key: `${task}-${index}` })),
  );
  await Promise.all(accepted.map(({ id }) => rejection(app.result(id))));
}

describe('an answer', () => {
  const workflows = {
    async payouts(_, wf) {
      return [await wf.waitFor('approval'), await wf.waitFor('approval'), await wf.waitFor('approval')];
    },
  };

  async function startPayouts() {
    const { app } = await newApp({ workflows });
    const { id } = await app.start('payouts');
    const waitsAt = (wait) =>
      expect.poll(async () => (await app.status(id)).waitingFor).toEqual([{ type: 'signal', name: 'approval', wait }]);
    await waitsAt('approval');
    return { app, id, waitsAt, page: await openAt(app, `run?id=${id}`) };
  }

  test('is given once, however often its place is pressed', async () => {
    const { page, waitsAt } = await startPayouts();
    const { x, y } = await card(page, 'Waiting for approval').getByRole('button', { name: 'Approve' }).boundingBox();
    for (const _ of upTo(2)) await page.mouse.click(x + 9, y + 9);
    await shows(card(page, 'Answered: approval'), /You answered true/);
    await card(page, 'Waiting for approval#2').waitFor();
    await page.mouse.click(x + 9, y + 9);
    await page.waitForResponse(RUN_REQUEST);
    await waitsAt('approval#2');
  });

  test('that another operator has beaten is refused, and says so', async () => {
    const { app, id, page, waitsAt } = await startPayouts();
    await card(page, 'Waiting for approval').waitFor();
    await page.route(RUN_REQUEST, (route) => route.abort());
    await app.signal(id, 'approval', false);
    await waitsAt('approval#2');
    await press(page, 'Approve');
    await shows(page.getByRole('status'), /not used: approval has been answered/);
    await waitsAt('approval#2');
    await page.unrouteAll();
    await shows(card(page, 'Closed: approval'), /answered elsewhere/);
  });
});

describe('dead letters', () => {
  test('are counted by task, and replayed or discarded in bulk', async () => {
    const { app } = await newApp();
    const gate = new Gate();
    await Promise.all([deadJobs(app, 'fail', 3, 'first input'), deadJobs(app, 'failUntilOpen', 60, { gate: gate.id })]);
    const page = await openAt(app, 'dead-letters');
    await shows(page.getByRole('navigation', { name: 'Task' }), /all 63\s+fail 3\s+failUntilOpen 60/);
    await follow(page, 'fail 3');
    await expect.poll(() => page.getByRole('article').count()).toBe(3);
    const row = page.getByRole('article').filter({ hasText: 'fail-1' });
    await shows(row, /'first input'/);
    await press(row, 'Discard');
    await shows(page.getByRole('dialog'), /Discard fail fail-1\?[\s\S]*'first input'/);
    await press(page, 'Keep it');
    await press(page, 'Discard all');
    await shows(page.getByRole('dialog'), /3 dead letters of fail\?/);
    await press(page, 'Discard them');
    await shows(main(page), /fail has none of the 60 dead letters/);

    gate.open();
    await follow(page, /^all/);
    await press(page, 'Replay all');
    await press(page, 'Replay them');
    await shows(page.getByRole('status'), /Queued 60 dead letters again/);
    await expect.poll(async () => (await app.stats()).completed).toBe(60);
  });

  test('stay under the pointer, and an emptied last page gives way to the first', async () => {
    const { app } = await newApp();
    await deadJobs(app, 'fail', 51);
    const page = await openAt(app, 'dead-letters');
    const third = page.getByRole('article').nth(2);
    await third.hover();
    const [label, box] = [await third.getAttribute('aria-label'), await third.boundingBox()];
    const [newest] = await app.deadLetters.list({ order: 'newest', limit: 1 });
    await app.deadLetters.discard(newest.id);
    await deadJob(app);
    await page.getByRole('button', { name: 'Show newer' }).waitFor();
    expect(await page.getByRole('article', { name: label, exact: true }).boundingBox()).toEqual(box);
    await press(page, 'Show newer');
    await shows(page.getByRole('article').first(), /^faulty/);

    await follow(page, 'Older');
    await expect.poll(() => page.getByRole('article').count()).toBe(1);
    await press(page, 'Discard');
    await press(page, 'Discard it');
    await expect.poll(() => page.getByRole('article').count()).toBe(50);
    expect(await main(page).innerText()).not.toContain('no dead letters');
  });

  test('of a plain pool are discarded in bulk, which its tile follows, and its queue and kills show', async () => {
    const pool = newPool();
    await Promise.all(upTo(3).map(() => rejection(pool.run(...failsOnce()))));
    pool.killWorker();
    for (const _ of upTo(4)) pool.run('nap', 1, { delayMs: 1e6 }).catch(() => {});
    const page = await openAt(pool, '');
    await shows(tile(page, 'Dead letters'), /^3$/);
    await shows(page.getByRole('row', { name: /^nap/ }), /^nap\s+4/);
    await shows(card(page, 'Workers'), /Restarts[\s\S]*Last exit of worker 0: killed/);
    await follow(page, /^Dead letters/);
    await press(page, 'Discard all');
    await press(page, 'Discard them');
    await follow(page, 'Overview');
    await shows(tile(page, 'Dead letters'), /^0$/);
  });
});

test('a sick system looks sick, and work that is not due is no backlog', async () => {
  const workflows = { broken: () => Promise.reject(new Error('no')) };
  const { app } = await newApp({ workflows });
  await app.enqueue('echo', 1, { delayMs: 86_400_000 });
  const page = await openAt(app, '');
  await shows(main(page), /1 not due yet/);
  await shows(tile(page, 'Queued'), /^0$/);
  const warnings = page.getByRole('list', { name: 'Warnings' });
  expect(await warnings.count()).toBe(0);

  await app.result((await app.enqueue('faulty', { faults: [] })).id);
  for (const _ of upTo(5)) await app.enqueue('faulty', { faults: ['throw'] });
  await app.start('broken');
  await app.schedule('report', { cron: '0 0 1 1 *', task: 'fail' });
  await app.schedule('backup', { cron: '0 0 1 1 *', task: 'echo', staleAfterMs: 1 });
  await press(page.getByRole('row', { name: /^echo/ }), 'Pause');
  await follow(page, 'Schedules');
  await press(page.getByRole('row', { name: /^report/ }), 'Run now');
  await shows(page.getByRole('row', { name: /^report/ }), /failing/);
  await follow(page, 'Overview');
  for (const warning of [
    /faulty has failed at least 5 times since its last success/,
    /broken has failed 1 time, and has never succeeded/,
    /echo is paused, with 1 waiting/,
    /schedule report is failing/,
    /schedule backup is stale/,
  ]) {
    await shows(warnings, warning);
  }
});

describe("a run's page", () => {
  test('says what keeps a job or a step from starting', async () => {
    const { app } = await newApp();
    await app.pauseTask('echo');
    const job = await app.enqueue('echo', 1, { delayMs: 3_600_000 });
    await shows(main(await openAt(app, `run?id=${job.id}`)), /Due\s+.*\d\d:\d\d.*\s+Paused task\s+echo/i);
    const instance = await app.start('order');
    await shows(main(await openAt(app, `run?id=${instance.id}`)), /charge\s+echo \(paused\)/);
  });

  test('links a parked instance to its failed compensation, and retries that', async () => {
    const gate = new Gate();
    const workflows = {
      async order(_, wf) {
        await wf.step('charge', 'echo', { gate: gate.id }, { ...ONE_ATTEMPT, compensate: 'undoOnceOpen' });
        throw new Error('out of stock');
      },
    };
    const { app } = await newApp({ workflows });
    const { id } = await app.start('order');
    const { deadLetterId } = await reaches(app, id, 'parked');
    const page = await openAt(app, '');
    await follow(page, '1 instance is parked.');
    await follow(page, id);
    await page.getByRole('link', { name: deadLetterId, exact: true }).waitFor();
    gate.open();
    await press(page, 'Retry the compensation');
    await reaches(app, id, 'failed');
    await press(page, 'Retry');
    await shows(page.getByRole('status'), /has undone its step "charge"/);
  });

  test('names the running step, opens at the end of a long history, and shows a cancellation as such', async () => {
    const workflows = {
      async long(gate, wf) {
        for (const index of upTo(40)) await wf.step(`early${index}`, 'echo', index);
        await wf.step('export', 'halfWay', gate);
      },
    };
    const { app } = await newApp({ workflows });
    const gate = new Gate();
    const { id } = await app.start('long', gate.id);
    const page = await openAt(app, `run?id=${id}`);
    await shows(card(page, 'Under way'), /export halfWay \{ rows: 50n \}/);
    await shows(card(page, 'History').getByRole('row').last(), /export\s+halfWay\s+started/);
    await follow(page, 'Earlier');
    await shows(card(page, 'History').getByRole('row').nth(1), /early0/);
    await app.cancel(id);
    gate.open();
    await follow(page, 'Latest');
    await shows(main(page), /Cancelled/);
    expect(await main(page).innerText()).not.toMatch(/AbortError|ABORT_ERR/);
  });

  test('gives each attempt its own time', async () => {
    const { app } = await newApp();
    const retries = { maxAttempts: 3, retryOnError: true, backoff: { initialMs: 20 } };
    const { id } = await app.enqueue('faulty', { faults: ['throw', 'throw'] }, retries);
    const { createdAt } = await reaches(app, id, 'completed');
    const times = (await app.history(id)).map(({ at }) => at - createdAt);
    expect(new Set(times).size).toBe(3);
    const history = card(await openAt(app, `run?id=${id}`), 'History');
    await shows(history, /attempt 1 failed[\s\S]*attempt 2 failed[\s\S]*completed/);
    expect(await history.locator('time').allInnerTexts()).toEqual(times.map(formatSpan));
  });

  test('retries a failed job, and replays a dead one', async () => {
    const { app } = await newApp();
    const ids = { Retry: await deadJob(app, ['faulty', { faults: ['throw'] }]), Replay: await deadJob(app) };
    for (const [button, id] of Object.entries(ids)) {
      await press(await openAt(app, `run?id=${id}`), button);
      await reaches(app, id, 'completed');
    }
  });
});

test('says why a search finds nothing, and refuses a wrong token', async () => {
  const { app } = await newApp();
  const id = await waitingOrder(app, 1, { key: 'order-1' });
  const page = await openAt(app, 'runs?state=failed&find=order-1');
  await shows(main(page), /The filters leave none/);
  await press(page, 'Find');
  await shows(page.getByRole('table'), id);

  const locked = await open(new URL(`/#/run?id=${id}`, page.dashboard.url).href);
  await press(locked, 'Approve');
  await locked.getByLabel('Token').fill('wrong');
  await press(locked, 'Unlock');
  await shows(locked.getByRole('status'), /did not unlock/);
  expect(await locked.getByLabel('Token').count()).toBe(1);

  await follow(page, /^failed/);
  await page.dashboard.close();
  await shows(main(page), /cannot be read now/);
});

test('at 390 px nothing is off screen or cut, and Approve and Reject are far apart', async () => {
  const { app } = await newApp();
  const id = await waitingOrder(app, 1, { key: 'customer-1234/order-567890' });
  await deadJobs(app, 'fail', 1, 'The payment provider refused the card that the customer had saved');
  const page = await openAt(app, 'runs', PHONE);
  const cut = (elements) =>
    elements.flatMap((element) => {
      const isCut = element.getBoundingClientRect().right > 390 || element.scrollWidth > element.clientWidth + 1;
      return isCut && element.checkVisibility() ? element.textContent : [];
    });
  await shows(main(page), /order-567890/);
  expect(await page.locator('td').evaluateAll(cut)).toEqual([]);
  await follow(page, id);
  const [approve, reject] = await Promise.all(
    ['Approve', 'Reject'].map((name) => page.getByRole('button', { name }).boundingBox()),
  );
  expect(Math.min(approve.height, reject.height)).toBeGreaterThanOrEqual(44);
  expect(reject.x - approve.x - approve.width).toBeGreaterThanOrEqual(24);
  await follow(page, /^Dead letters/);
  await shows(page.getByRole('article'), /refused the card/);
  expect(await page.locator('summary > *, article button').evaluateAll(cut)).toEqual([]);
});

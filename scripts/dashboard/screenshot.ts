// Runs a made-up shop for a minute and photographs its dashboard: `npm run screenshot [-- seconds]`.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createPool } from 'skua';
import { openDurable, type WorkflowContext } from 'skua/durable';
import { serveDashboard } from 'skua/observe';
import { launchChromium } from './browser.js';

const TICK_MS = 100;
const seconds = Number(process.argv[2] ?? 60);

const workflows = {
  async order(input: { total: number; items: string[] }, wf: WorkflowContext) {
    await wf.step('charge', 'chargeCard', input, { compensate: 'refundCard' });
    const boxes = await wf.map('pack', 'packItem', input.items);
    if (input.total > 950 && !(await wf.waitFor('approval', { timeoutMs: 86_400_000 }))) throw new Error('Rejected');
    await wf.step('invoice', 'renderInvoice', input);
    return boxes;
  },
};

const folder = mkdtempSync(join(tmpdir(), 'skua-shop-'));
const pool = createPool(new URL('./shop-tasks.js', import.meta.url), { threads: 4, retryOnError: true });
const app = await openDurable({ pool, store: join(folder, 'shop.db'), workflows });
const dashboard = await serveDashboard(app, { title: 'shop' });
console.log(dashboard.url);
await app.schedule('reindex', { cron: '*/15 * * * *', task: 'indexProduct' });

async function trade(tick: number): Promise<void> {
  const rush = Math.max(0, Math.sin((tick * TICK_MS) / 3600)) ** 2;
  const some = (count: number, task: string, input?: unknown) =>
    Array.from({ length: Math.round(count * (0.5 + Math.random())) }, () => app.enqueue(task, input));
  const order = { total: Math.round(1000 * Math.random()), items: ['tea', 'cups'] };
  await Promise.all([
    ...some(3 + 13 * rush, 'resizeImage'),
    ...some(4, 'indexProduct'),
    app.enqueue('sendEmail', { to: tick % 200 === 20 ? 'orders@shop.invalid' : 'orders@example.com' }),
    tick % 3 === 0 && app.start('order', order, { key: `order-${1000 + tick / 3}` }),
  ]);
}

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, deviceScaleFactor: 1.5, locale: 'en-GB' });
const trading = (async () => {
  for (let tick = 0; !page.isClosed(); tick++) await Promise.all([trade(tick), sleep(TICK_MS)]);
})();
await sleep(seconds * 1000);
await page.goto(dashboard.url);
await page.locator('canvas').last().waitFor();
await sleep(1000);
await page.screenshot({ path: 'docs/dashboard.png', fullPage: true });

await browser.close();
await trading;
await dashboard.close();
await app.close({ timeoutMs: 0 });
await pool.destroy();
rmSync(folder, { recursive: true });

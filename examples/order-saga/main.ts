// An order that reserves stock, charges a card, waits for a person, and then ships or is undone.
//
//   npx tsx examples/order-saga/main.ts            runs the order; kill it at any point and run it again
//   npx tsx examples/order-saga/main.ts approve    answers it, or `reject`; from another terminal, or while it is down
//
// STORE names the store's file. Delete that to start over.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createPool } from 'skua';
import { attach, openDurable, versions, type WorkflowContext } from 'skua/durable';
import type * as tasks from './tasks.js';

const store = process.env.STORE ?? join(tmpdir(), 'skua-order-saga.db');
const ORDER: tasks.Order = { id: '1001', items: ['binoculars', 'field-guide'], cents: 48_900 };

async function order(input: tasks.Order, wf: WorkflowContext<typeof tasks>): Promise<string> {
  await wf.map('reserve', 'reserveItem', input.items, { compensate: 'releaseItem' });
  await wf.step('charge', 'chargeCard', input, { compensate: 'refund' });
  // Workflow code runs again after a restart. A memo does not, so nobody is asked twice.
  await wf.memo('ask', () => console.log('Waiting up to a day. Run this again with "approve" or "reject".'));
  if (!(await wf.waitFor('approval', { timeoutMs: 86_400_000, fallback: false }))) throw new Error('not approved');
  return wf.step('ship', 'ship', input);
}

async function runOrder(): Promise<void> {
  await using pool = createPool<typeof tasks>(new URL('./tasks.ts', import.meta.url), { threads: 2, maxAttempts: 20 });
  await using app = await openDurable({ pool, store, workflows: { order: versions({ 1: order }) } });
  // A failed order has let go of its key, so starting it again would make a second one.
  const [earlier] = await app.list({ name: 'order', key: ORDER.id });
  const { id } = earlier ?? (await app.start('order', ORDER, { key: ORDER.id }));
  console.log(
    `Order ${ORDER.id} is ${earlier ? `${earlier.state} in` : 'new in'} ${store}. Try: kill -9 ${process.pid}`,
  );
  console.log(
    await app.result(id).then(
      (parcel) => `Shipped as ${parcel}.`,
      ({ message }) => `Undone: ${message}.`,
    ),
  );
  for (const { type, name, event } of await app.history(id))
    if (event !== 'started') console.log(`  ${type} ${name}: ${event}`);
}

async function answer(approved: boolean): Promise<void> {
  await using operator = await attach(store);
  const [instance] = await operator.list({ name: 'order', key: ORDER.id });
  const taken = instance && (await operator.signal(instance.id, 'approval', approved));
  console.log(taken ? 'Answered.' : 'No order is waiting for an answer.');
}

const [command] = process.argv.slice(2);
try {
  if (command === undefined) await runOrder();
  else if (command === 'approve' || command === 'reject') await answer(command === 'approve');
  else throw new Error(`Give "approve", "reject" or nothing, not "${command}".`);
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}

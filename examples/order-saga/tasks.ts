// Stand-ins for a warehouse, a payment provider and a carrier.
import { setTimeout as sleep } from 'node:timers/promises';
import type { TaskContext } from 'skua';

export interface Order {
  id: string;
  items: string[];
  cents: number;
}

/** Long enough to kill the program in the middle of a step. */
const CALL_MS = Number(process.env.CALL_MS ?? 1000);

/** A step that was cut off runs again, with the same key. A real service would use that to act only once. */
async function call(what: string, { key }: TaskContext): Promise<void> {
  console.log(`  ${what} (idempotency key ${key})`);
  await sleep(CALL_MS);
}

export async function reserveItem(item: string, context: TaskContext): Promise<string> {
  await call(`reserving ${item}`, context);
  return `hold-${item}`;
}

export async function releaseItem({ result }: { input: string; result: string }, context: TaskContext): Promise<void> {
  await call(`releasing ${result}`, context);
}

export async function chargeCard(order: Order, context: TaskContext): Promise<string> {
  await call(`charging ${order.cents} cents`, context);
  return `charge-${order.id}`;
}

export async function refund({ result }: { input: Order; result: string }, context: TaskContext): Promise<void> {
  await call(`refunding ${result}`, context);
}

export async function ship(order: Order, context: TaskContext): Promise<string> {
  await call(`shipping ${order.items.length} items`, context);
  return `parcel-${order.id}`;
}

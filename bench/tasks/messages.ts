// Tasks that talk to the main thread while they run: by yielding values, and by calling a host function.
import type { AnyTasks, TaskContext } from 'skua';

export type Host = { resolveId(id: number): string };
type Context = TaskContext<AnyTasks, Host>;

export interface Asking {
  count: number;
  /** How many calls are made before any is awaited. It divides `count`. */
  atOnce: number;
}

export const row = (index: number): string => `<td>${index}</td>`;
export const resolveId = (id: number): string => `./module-${id}.js`;

export function* rows(count: number): Generator<string> {
  for (let index = 0; index < count; index++) yield row(index);
}

export async function* asyncRows(count: number): AsyncGenerator<string> {
  for (let index = 0; index < count; index++) yield row(index);
}

/** Returns how many answers were right. */
export async function askEach({ count, atOnce }: Asking, call: (id: number) => Promise<string>): Promise<number> {
  let right = 0;
  for (let first = 0; first < count; first += atOnce) {
    const calls: Promise<string>[] = [];
    for (let id = first; id < first + atOnce; id++) calls.push(call(id));
    for (let offset = 0; offset < atOnce; offset++) if ((await calls[offset]) === resolveId(first + offset)) right++;
  }
  return right;
}

/** Returns how many answers were right. */
export function askEachSync(count: number, call: (id: number) => string): number {
  let right = 0;
  for (let id = 0; id < count; id++) if (call(id) === resolveId(id)) right++;
  return right;
}

export const ask = (asking: Asking, ctx: Context): Promise<number> => askEach(asking, (id) => ctx.host.resolveId(id));

export const askSync = (count: number, ctx: Context): number => askEachSync(count, (id) => ctx.hostSync.resolveId(id));

// The store that the conformance suite is testing, and short ways to call it.

import { expect, vi } from 'vitest';
import type { Ack, Change, Claim, ClaimRequest, NewRun, Next, RunQuery, Store, StoreSource } from '../contract.js';

export const HOUR = 3_600_000;
/** Long enough for a lease to run out, in a store that has them. */
export const PATIENCE = { timeout: 45_000, interval: 10 };
export const AWKWARD_TEXT = `\ufeff'"; DROP TABLE runs; -- $1 ?1 %_\\ é 🐦\n`;

export const bytes = (text: string): Uint8Array => new TextEncoder().encode(text);
export const text = (data: Uint8Array | undefined): string | undefined => data && new TextDecoder().decode(data);
export const ids = (runs: readonly { id: string }[]): string[] => runs.map((run) => run.id);
export const finish = (state: 'completed' | 'failed', outcome = 'outcome'): Next => ({
  to: 'finish',
  state,
  outcome: bytes(outcome),
});
export const DIE: Next = { to: 'finish', state: 'failed', outcome: bytes('died'), dead: true };

/** The store under test. Each test gets a new, empty one. */
export let store: Store;
let source: StoreSource;

export async function openNew(given: StoreSource): Promise<void> {
  source = given;
  store = await source.open({ create: true });
}

export const job = (fields: Partial<NewRun> = {}): NewRun => ({
  id: store.newId(),
  kind: 'job',
  name: 'task',
  priority: 0,
  input: bytes('input'),
  ...fields,
});
export const instance = (fields: Partial<NewRun> = {}) => job({ kind: 'workflow', name: 'flow', ...fields });
export const step = (parent: string, ref: string) => job({ kind: 'step', parent: { id: parent, ref } });
export const add = async (run: NewRun) => (await store.add([run]))[0];
export const get = async (id: string) => (await store.get([id]))[0];
export const log = async (id: string) =>
  (await store.events(id, 0, 100)).map(({ type, ref, data }) => [type, ref, text(data)]);
export const list = async (query: Partial<RunQuery>) =>
  ids(await store.list({ kinds: ['job', 'workflow'], order: 'oldest', limit: 100, ...query }));

export const TASKS: ClaimRequest = { queue: 'task', names: ['task'], limit: 100, maxBytes: 2 ** 26 };
export const FLOWS: ClaimRequest = { ...TASKS, queue: 'workflow', names: ['flow'] };
export const claim = async (request = TASKS) => (await store.claim(request)).claims;
export const claimOne = (request = TASKS) =>
  vi.waitFor(async () => {
    const [first] = await claim({ ...request, limit: 1 });
    expect(first).toBeDefined();
    return first;
  }, PATIENCE);
export const ack = async ({ id, token }: Claim, next: Next, rest: Partial<Ack> = {}) =>
  (await store.ack([{ id, token, next, ...rest }]))[0];

export async function reopen(): Promise<void> {
  await store.close();
  store = await source.open({ create: false });
}

/** An instance that has started one step and waits for it. */
export async function instanceWithStep(): Promise<{ parent: string; child: string }> {
  const parent = await add(instance());
  const child = step(parent, 'ref');
  await ack(await claimOne(FLOWS), { to: 'suspend', state: 'running' }, { runs: [child] });
  return { parent, child: child.id };
}

/** Claims until it has `count` messages, since a store may give fewer at a time than are due. */
export async function claimMany(count: number, request = TASKS): Promise<Claim[]> {
  const claims: Claim[] = [];
  await vi.waitFor(async () => {
    claims.push(...(await claim(request)));
    expect(claims.length).toBeGreaterThanOrEqual(count);
  }, PATIENCE);
  return claims;
}

/** Does something, and waits until the store has reported a change of this type, for this run if one is named. */
export async function reported<Value>(type: Change['type'], act: () => Promise<Value>, id?: string): Promise<Value> {
  const seen: Change[] = [];
  const stop = store.watch((change) => seen.push(change));
  const value = await act();
  const matches = (change: Change) =>
    change.type === type && (change.type !== 'finished' || !change.ids || change.ids.includes(id ?? ''));
  await vi.waitFor(() => expect(seen.some(matches)).toBe(true), PATIENCE);
  stop();
  return value;
}

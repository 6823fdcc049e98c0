import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import type { Ack, Change, Claim, ClaimRequest, NewRun, Next, RunQuery, Store, StoreSource } from './contract.js';

const HOUR = 3_600_000;
/** Long enough for a lease to run out, in a store that has them. */
const PATIENCE = { timeout: 45_000, interval: 10 };
const AWKWARD_TEXT = `\ufeff'"; DROP TABLE runs; -- $1 ?1 %_\\ é 🐦\n`;

const bytes = (text: string): Uint8Array => new TextEncoder().encode(text);
const text = (data: Uint8Array | undefined): string | undefined => data && new TextDecoder().decode(data);
const ids = (runs: readonly { id: string }[]): string[] => runs.map((run) => run.id);
const finish = (state: 'completed' | 'failed', outcome = 'outcome'): Next => ({
  to: 'finish',
  state,
  outcome: bytes(outcome),
});
const DIE: Next = { to: 'finish', state: 'failed', outcome: bytes('died'), dead: true };

/** The contract of `Store`, as tests. `makeSource` gives a source for a new, empty store, which may be opened again. */
export function describeStore(title: string, makeSource: () => StoreSource | Promise<StoreSource>): void {
  let source: StoreSource;
  let store: Store;

  const job = (fields: Partial<NewRun> = {}): NewRun => ({
    id: store.newId(),
    kind: 'job',
    name: 'task',
    priority: 0,
    input: bytes('input'),
    ...fields,
  });
  const instance = (fields: Partial<NewRun> = {}) => job({ kind: 'workflow', name: 'flow', ...fields });
  const step = (parent: string, ref: string) => job({ kind: 'step', parent: { id: parent, ref } });
  const add = async (run: NewRun) => (await store.add([run]))[0];
  const get = async (id: string) => (await store.get([id]))[0];
  const log = async (id: string) =>
    (await store.events(id, 0, 100)).map(({ type, ref, data }) => [type, ref, text(data)]);
  const list = async (query: Partial<RunQuery>) =>
    ids(await store.list({ kinds: ['job', 'workflow'], order: 'oldest', limit: 100, ...query }));

  const TASKS: ClaimRequest = { queue: 'task', names: ['task'], limit: 100, maxBytes: 2 ** 26 };
  const FLOWS: ClaimRequest = { ...TASKS, queue: 'workflow', names: ['flow'] };
  const claim = async (request = TASKS) => (await store.claim(request)).claims;
  const claimOne = (request = TASKS) =>
    vi.waitFor(async () => {
      const [first] = await claim({ ...request, limit: 1 });
      expect(first).toBeDefined();
      return first;
    }, PATIENCE);
  const ack = async ({ id, token }: Claim, next: Next, rest: Partial<Ack> = {}) =>
    (await store.ack([{ id, token, next, ...rest }]))[0];

  async function reopen(): Promise<void> {
    await store.close();
    store = await source.open({ create: false });
  }

  /** An instance that has started one step and waits for it. */
  async function instanceWithStep(): Promise<{ parent: string; child: string }> {
    const parent = await add(instance());
    const child = step(parent, 'ref');
    await ack(await claimOne(FLOWS), { to: 'suspend', state: 'running' }, { runs: [child] });
    return { parent, child: child.id };
  }

  describe(title, () => {
    beforeEach(async () => {
      source = await makeSource();
      store = await source.open({ create: true });
    });
    afterEach(() => store.close());

    describe('adding', () => {
      it('makes ids that are distinct and sort in order, also after reopening', async () => {
        const made = Array.from({ length: 5000 }, () => store.newId());
        expect([...new Set(made)].sort()).toEqual(made);
        const used = await add(job());
        await reopen();
        expect([...made, used]).not.toContain(store.newId());
      });

      it('keeps every field, every byte and awkward text across reopening', async () => {
        const input = Uint8Array.from({ length: 70_000 }, (_, index) => index);
        const fields = { name: AWKWARD_TEXT, group: AWKWARD_TEXT, key: AWKWARD_TEXT };
        const before = await store.now();
        const id = await add(job({ ...fields, keepKeyMs: 0, input, options: bytes('options') }));
        await reopen();
        const [run] = await store.get([id], { input: true });
        expect(run).toMatchObject({ id, kind: 'job', state: 'pending', dead: false, ...fields });
        expect(run?.createdAt).toBeGreaterThanOrEqual(before);
        expect(Buffer.from(run?.input ?? []).equals(input)).toBe(true);
        expect(text(run?.options)).toBe('options');
        expect((await get(id))?.input).toBeUndefined();
        const claimed = await claimOne({ ...TASKS, names: [AWKWARD_TEXT], group: AWKWARD_TEXT });
        expect(claimed).toMatchObject({
          id,
          name: AWKWARD_TEXT,
          key: AWKWARD_TEXT,
          createdAt: run?.createdAt,
          lost: 0,
        });
        expect(Buffer.from(claimed.input).equals(input)).toBe(true);
      });

      it('answers for ids that it has never seen', async () => {
        for (const id of ['', 'nope', AWKWARD_TEXT, store.newId()]) {
          expect(await store.get([id])).toEqual([undefined]);
          expect(await store.events(id, 0, 10)).toEqual([]);
          const answers = [store.post(id, []), store.cancel(id), store.discard(id), store.revive(id, bytes('x'))];
          expect(await Promise.all(answers)).toEqual([false, false, false, false]);
        }
      });

      it('adds a run once when the call is repeated', async () => {
        const runs = [job(), job({ key: 'k', keepKeyMs: HOUR })];
        expect(await store.add(runs)).toEqual(ids(runs));
        expect(await store.add(runs)).toEqual(ids(runs));
        expect(await claim()).toHaveLength(2);
        expect((await store.summary()).runs).toEqual([{ kind: 'job', name: 'task', state: 'running', count: 2 }]);
      });
    });

    describe('keys', () => {
      const keyed = (fields: Partial<NewRun> = {}) => job({ key: 'k', keepKeyMs: HOUR, ...fields });

      it('gives one run to a key, within a call and among overlapping calls', async () => {
        const given = await Promise.all(Array.from({ length: 10 }, () => store.add([keyed(), keyed()])));
        expect(new Set(given.flat()).size).toBe(1);
        expect(await list({})).toEqual([given[0][0]]);
      });

      it('scopes a key to kind and name', async () => {
        const runs = [keyed(), keyed({ name: 'other' }), keyed({ kind: 'workflow' })];
        expect(await store.add(runs)).toEqual(ids(runs));
      });

      it('holds a key after a success for keepKeyMs only', async () => {
        const [kept, brief] = await store.add([keyed(), keyed({ key: 'brief', keepKeyMs: 20 })]);
        for (const claimed of await claim()) await ack(claimed, finish('completed'));
        expect(await add(keyed())).toBe(kept);
        await vi.waitFor(async () => expect(await add(keyed({ key: 'brief' }))).not.toBe(brief), PATIENCE);
      });

      it('frees a key on failure and on cancellation', async () => {
        const failed = await add(keyed());
        await ack(await claimOne(), finish('failed'));
        const cancelled = await add(keyed());
        await store.cancel(cancelled);
        expect(new Set([failed, cancelled, await add(keyed())]).size).toBe(3);
      });

      it('gives a revived run its key back, unless another holds it', async () => {
        const first = await add(keyed());
        await ack(await claimOne(), DIE);
        await store.revive(first, bytes('ledger'));
        expect(await add(keyed())).toBe(first);
        await ack(await claimOne(), DIE);
        const second = await add(keyed({ delayMs: HOUR }));
        expect(await store.revive(first, bytes('ledger'))).toBe(true);
        await ack(await claimOne(), finish('completed'));
        expect(await add(keyed())).toBe(second);
      });
    });

    describe('claiming', () => {
      it('goes by priority, then by age', async () => {
        const low = await add(job({ priority: -1 }));
        const [first, second] = [await add(job()), await add(job())];
        const high = await add(job({ priority: 1 }));
        const order = [await claimOne(), await claimOne(), await claimOne(), await claimOne()];
        expect(ids(order)).toEqual([high, first, second, low]);
        expect((await get(low))?.state).toBe('running');
      });

      it('takes only its own queue, names and group', async () => {
        const runs = [job(), job({ name: 'other' }), job({ group: 'gpu' }), instance({ name: 'task' })];
        await store.add(runs);
        expect(await claim({ ...TASKS, names: [] })).toEqual([]);
        expect(ids(await claim())).toEqual([runs[0].id]);
        expect(ids(await claim({ ...TASKS, group: 'gpu' }))).toEqual([runs[2].id]);
        expect(ids(await claim({ ...FLOWS, names: ['task'] }))).toEqual([runs[3].id]);
      });

      it('gives each message to one of many overlapping claims, within their limits', async () => {
        const added = await store.add(
          Array.from({ length: 60 }, (_, index) => job({ name: index % 2 ? 'task' : 'other' })),
        );
        const taken: string[] = [];
        await vi.waitFor(async () => {
          const request = { ...TASKS, names: ['task', 'other'], limit: 7 };
          const batches = await Promise.all(Array.from({ length: 10 }, () => claim(request)));
          taken.push(...batches.flatMap((batch) => (batch.length <= 7 ? ids(batch) : ['over the limit'])));
          expect(taken.length).toBeGreaterThanOrEqual(60);
        }, PATIENCE);
        expect(taken.sort()).toEqual(added);
      });

      it('claims an input that is larger than maxBytes', async () => {
        const id = await add(job());
        expect(ids(await claim({ ...TASKS, maxBytes: 1 }))).toEqual([id]);
      });

      it('holds a message back until it is due, and says when to ask again', async () => {
        const now = await store.now();
        await store.add([job({ delayMs: HOUR }), job({ runAt: now + HOUR, delayMs: 1 })]);
        const { claims, retryAt } = await store.claim(TASKS);
        expect(claims).toEqual([]);
        expect(retryAt).toBeLessThanOrEqual(now + HOUR);
        const soon = await add(job({ runAt: now + 100 }));
        expect((await claimOne()).id).toBe(soon);
        expect(await store.now()).toBeGreaterThanOrEqual(now + 100);
      });

      it('delivers again what a closed store had claimed, and fences the old claim', async () => {
        await store.add([job(), instance()]);
        const [oldJob, oldTurn] = [await claimOne(), await claimOne(FLOWS)];
        await ack(oldJob, { to: 'hold' }, { ledger: bytes('held') });
        await reopen();
        const [newJob, newTurn] = [await claimOne(), await claimOne(FLOWS)];
        expect([newJob.lost, newTurn.lost, text(newJob.ledger)]).toEqual([1, 1, 'held']);
        expect(await store.renew([oldJob, newJob, oldTurn, newTurn])).toEqual([false, true, false, true]);
        expect(await ack(oldJob, finish('completed'))).toBe(false);
        await ack(newJob, { to: 'requeue' });
        expect((await claimOne()).lost).toBe(0);
      });
    });

    describe('acking', () => {
      it('finishes a run once', async () => {
        const id = await add(job());
        const claimed = await claimOne();
        expect(await ack(claimed, finish('completed', 'first'), { count: ['done'] })).toBe(true);
        expect(await ack(claimed, finish('failed', 'second'), { count: ['done'] })).toBe(false);
        const run = await get(id);
        expect([run?.state, text(run?.outcome), typeof run?.finishedAt]).toEqual(['completed', 'first', 'number']);
        expect((await store.summary()).counters).toMatchObject([{ name: 'done', value: 1 }]);
        expect(await claim()).toEqual([]);
      });

      it('finishes a run without an outcome', async () => {
        const id = await add(job());
        await ack(await claimOne(), { to: 'finish', state: 'completed' });
        const run = await get(id);
        expect([run?.state, run?.outcome]).toEqual(['completed', undefined]);
      });

      it('keeps the claim on hold, and the ledger unless it is replaced', async () => {
        const id = await add(job());
        const claimed = await claimOne();
        expect(await ack(claimed, { to: 'hold' }, { ledger: bytes('one') })).toBe(true);
        expect(await claim()).toEqual([]);
        expect(await ack(claimed, { to: 'requeue' })).toBe(true);
        expect((await get(id))?.state).toBe('pending');
        const again = await claimOne();
        expect(text(again.ledger)).toBe('one');
        expect(again.token).not.toBe(claimed.token);
        const acks: Ack[] = [claimed, again].map(({ token }) => ({
          id,
          token,
          next: { to: 'requeue', at: Date.now() + HOUR },
        }));
        expect(await store.ack(acks)).toEqual([false, true]);
        expect(await claim()).toEqual([]);
      });

      it('cancels a waiting or claimed job, and nothing else', async () => {
        const [running, waiting, flow] = await store.add([job(), job({ delayMs: HOUR }), instance()]);
        const claimed = await claimOne();
        expect([await store.cancel(running), await store.cancel(waiting)]).toEqual([true, true]);
        expect([await store.cancel(running), await store.cancel(flow)]).toEqual([false, false]);
        expect(await store.renew([claimed])).toEqual([false]);
        expect(await ack(claimed, finish('completed'))).toBe(false);
        expect(await list({ state: 'cancelled' })).toEqual([running, waiting]);
      });

      it('writes nothing of a refused ack', async () => {
        const [id, other] = await store.add([instance(), instance({ delayMs: HOUR })]);
        const old = await claimOne(FLOWS);
        await ack(old, { to: 'suspend', state: 'waiting' });
        const event = { type: 'x', ref: 'x' };
        const rest = {
          events: [event],
          runs: [step(id, 'x')],
          posts: [{ id: other, event }],
          count: ['x'],
          ledger: bytes('x'),
        };
        expect(await ack(old, finish('completed'), rest)).toBe(false);
        expect([await log(id), await log(other), await claim(), (await store.summary()).counters]).toEqual([
          [],
          [],
          [],
          [],
        ]);
        expect((await get(id))?.ledger).toBeUndefined();
      });
    });

    describe('instances', () => {
      it('sleeps until it is posted to, and keeps its state when claimed', async () => {
        const id = await add(instance());
        await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting' }, { events: [{ type: 'own', ref: 'a' }] });
        expect(await claim(FLOWS)).toEqual([]);
        expect(await store.post(id, [{ type: 'signal', ref: AWKWARD_TEXT, data: bytes('yes') }])).toBe(true);
        await store.post(id, []);
        expect(ids(await claim(FLOWS))).toEqual([id]);
        expect((await get(id))?.state).toBe('waiting');
        expect(await log(id)).toEqual([
          ['own', 'a', undefined],
          ['signal', AWKWARD_TEXT, 'yes'],
        ]);
      });

      it('wakes at its time, or sooner when posted to', async () => {
        const id = await add(instance({ delayMs: HOUR }));
        await store.post(id, []);
        await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting', at: (await store.now()) + HOUR });
        expect(await claim(FLOWS)).toEqual([]);
        await store.post(id, []);
        const at = (await store.now()) + 50;
        await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting', at });
        await claimOne(FLOWS);
        expect(await store.now()).toBeGreaterThanOrEqual(at);
      });

      it('does not miss a post that comes during a turn, nor start a second turn', async () => {
        const id = await add(instance());
        const turn = await claimOne(FLOWS);
        await store.post(id, [{ type: 'signal', ref: 'a' }]);
        expect(await claim(FLOWS)).toEqual([]);
        await ack(turn, { to: 'hold' });
        await ack(turn, { to: 'suspend', state: 'waiting' });
        await ack(await claimOne(FLOWS), { to: 'suspend', state: 'waiting' });
        expect(await claim(FLOWS)).toEqual([]);
      });

      it('numbers overlapping posts without gaps, and pages through them', async () => {
        const id = await add(instance());
        await Promise.all(Array.from({ length: 20 }, (_, index) => store.post(id, [{ type: 't', ref: `${index}` }])));
        const events = await store.events(id, 0, 100);
        expect(events.map((event) => event.seq)).toEqual(Array.from({ length: 20 }, (_, index) => index + 1));
        expect(new Set(events.map((event) => event.ref)).size).toBe(20);
        expect(await store.events(id, 5, 3)).toEqual(events.slice(5, 8));
      });

      it('refuses posts to a job and to a finished instance', async () => {
        const [flow, plain] = await store.add([instance(), job()]);
        await ack(await claimOne(FLOWS), finish('completed'));
        for (const id of [flow, plain]) {
          expect(await store.post(id, [{ type: 't', ref: 'r' }])).toBe(false);
          expect(await log(id)).toEqual([]);
        }
      });

      it("posts a step's outcome to its parent and deletes the step", async () => {
        const { parent, child } = await instanceWithStep();
        const claimed = await claimOne();
        expect(claimed).toMatchObject({ id: child, kind: 'step', parent: { id: parent, ref: 'ref' } });
        await ack(claimed, finish('completed', 'result'));
        expect(await get(child)).toBeUndefined();
        expect(await log(parent)).toEqual([['completed', 'ref', 'result']]);
        expect((await claimOne(FLOWS)).id).toBe(parent);
      });

      it("posts a child's outcome to its parent and keeps the child", async () => {
        const parent = await add(instance());
        const child = instance({ parent: { id: parent, ref: 'ref' } });
        const posts = [{ id: child.id, event: { type: 'cancel', ref: '' } }];
        await ack(await claimOne(FLOWS), { to: 'suspend', state: 'running' }, { runs: [child], posts });
        expect(await log(child.id)).toEqual([['cancel', '', undefined]]);
        await ack(await claimOne(FLOWS), { to: 'finish', state: 'cancelled' });
        expect(await get(child.id)).toMatchObject({ state: 'cancelled', parent: child.parent });
        expect(await log(parent)).toEqual([['cancelled', 'ref', undefined]]);
        expect((await claimOne(FLOWS)).id).toBe(parent);
      });

      it('logs a late outcome without waking a finished parent, and drops it for a pruned one', async () => {
        const parent = await add(instance());
        await ack(await claimOne(FLOWS), finish('completed'), { runs: [step(parent, 'late'), step(parent, 'late')] });
        await ack(await claimOne(), finish('failed'));
        expect([await log(parent), await claim(FLOWS)]).toEqual([[['failed', 'late', 'outcome']], []]);
        await vi.waitFor(async () => expect(await store.prune(0, 10)).toBe(1), PATIENCE);
        expect(await ack(await claimOne(), finish('completed'))).toBe(true);
        expect(await log(parent)).toEqual([]);
      });

      it('withdraws only steps that have not started', async () => {
        const parent = await add(instance());
        await ack(
          await claimOne(FLOWS),
          { to: 'suspend', state: 'running' },
          { runs: [step(parent, 'a'), step(parent, 'b')] },
        );
        const [running, retried] = await claim();
        await ack(retried, { to: 'requeue', at: (await store.now()) + HOUR }, { ledger: bytes('tried') });
        const fresh = step(parent, 'fresh');
        await store.post(parent, []);
        const withdraw = [running.id, retried.id, fresh.id, parent, store.newId()];
        await ack(await claimOne(FLOWS), { to: 'suspend', state: 'running' }, { runs: [fresh], withdraw });
        expect(await log(parent)).toEqual([['cancelled', 'fresh', undefined]]);
        expect(await claim()).toEqual([]);
        expect((await claimOne(FLOWS)).id).toBe(parent);
      });
    });

    describe('dead letters', () => {
      it('revives a job once, with the given ledger', async () => {
        const id = await add(job());
        expect(await store.revive(id, bytes('early'))).toBe(false);
        await ack(await claimOne(), DIE);
        expect([await list({ dead: true }), (await store.summary()).deadLetters]).toEqual([[id], 1]);
        expect([await store.revive(id, bytes('fresh')), await store.revive(id, bytes('again'))]).toEqual([true, false]);
        const run = await get(id);
        expect([run?.state, run?.dead, run?.outcome, run?.finishedAt]).toEqual([
          'pending',
          false,
          undefined,
          undefined,
        ]);
        const claimed = await claimOne();
        expect([text(claimed.ledger), text(claimed.input), claimed.lost]).toEqual(['fresh', 'input', 0]);
      });

      it('keeps a discarded job as failed', async () => {
        const id = await add(job());
        await ack(await claimOne(), DIE);
        expect([await store.discard(id), await store.discard(id)]).toEqual([true, false]);
        expect(await get(id)).toMatchObject({ state: 'failed', dead: false });
        expect((await store.summary()).deadLetters).toBe(0);
      });

      it('keeps a dead step, and tells its parent of each ending', async () => {
        const { parent, child } = await instanceWithStep();
        await ack(await claimOne(), DIE);
        expect(await list({ kinds: ['job', 'step'], dead: true })).toEqual([child]);
        await store.revive(child, bytes('fresh'));
        await ack(await claimOne(), DIE);
        await store.discard(child);
        expect(await get(child)).toBeUndefined();
        expect((await log(parent)).map(([type]) => type)).toEqual(['failed', 'failed', 'discarded']);
      });
    });

    describe('reading', () => {
      it('filters and pages in both orders', async () => {
        const [a, b, c, d, e] = await store.add([
          job(),
          instance(),
          job({ name: 'other' }),
          job({ key: 'k', keepKeyMs: 0 }),
          job(),
        ]);
        await store.cancel(a);
        expect(await list({ limit: 2 })).toEqual([a, b]);
        expect(await list({ limit: 2, after: b })).toEqual([c, d]);
        expect(await list({ order: 'newest', limit: 3 })).toEqual([e, d, c]);
        expect(await list({ order: 'newest', after: c })).toEqual([b, a]);
        expect(await list({ kinds: ['workflow'] })).toEqual([b]);
        expect(await list({ name: 'task', state: 'pending' })).toEqual([d, e]);
        expect(await list({ key: 'k' })).toEqual([d]);
        expect(await list({ key: 'k', state: 'failed' })).toEqual([]);
      });

      it('counts runs by kind, name and state', async () => {
        await instanceWithStep();
        await ack(await claimOne(), finish('completed'), { count: ['a', 'b'] });
        const [cancelled] = await store.add([job(), job(), job()]);
        await store.cancel(cancelled);
        await reopen();
        const { runs, counters, createdAt, now } = await store.summary();
        expect(runs.map(({ kind, name, state, count }) => `${kind} ${name} ${state} ${count}`).sort()).toEqual([
          'job task cancelled 1',
          'job task pending 2',
          'workflow flow running 1',
        ]);
        expect(counters.map(({ name, value }) => `${name} ${value}`).sort()).toEqual(['a 1', 'b 1']);
        expect(counters.every(({ at }) => at >= createdAt && at <= now)).toBe(true);
      });
    });

    it('prunes what is old, but no dead letter, key holder or unfinished run', async () => {
      const [dead, holder] = await store.add([job(), job({ key: 'k', keepKeyMs: HOUR }), job(), job()]);
      for (const claimed of await claim()) {
        await ack(claimed, claimed.id === dead ? DIE : finish('completed'), { count: ['ended'] });
      }
      const flow = await add(instance());
      await ack(await claimOne(FLOWS), finish('failed'), { events: [{ type: 't', ref: 'r' }] });
      const unfinished = await add(job());
      const finishedBy = await store.now();
      await vi.waitFor(async () => expect(await store.now()).toBeGreaterThan(finishedBy), PATIENCE);
      expect([await store.prune(HOUR, 10), await store.prune(0, 2), await store.prune(0, 10)]).toEqual([0, 2, 1]);
      expect([await list({}), await log(flow)]).toEqual([[dead, holder, unfinished], []]);
      const { runs, counters } = await store.summary();
      expect([runs.reduce((sum, { count }) => sum + count, 0), counters[0].value]).toEqual([3, 4]);
    });

    it('lets one of many changes to a definition win, with its runs', async () => {
      const race = (version: number) =>
        Promise.all(
          [1, 2, 3].map(() => store.define({ name: AWKWARD_TEXT, version, value: bytes('v'), runs: [job()] })),
        );
      expect((await race(0)).filter(Boolean)).toHaveLength(1);
      const [first] = await store.definitions();
      expect([first.name, text(first.value)]).toEqual([AWKWARD_TEXT, 'v']);
      expect((await race(first.version)).filter(Boolean)).toHaveLength(1);
      expect(await list({})).toHaveLength(2);
      const [second] = await store.definitions();
      expect(await store.define({ name: AWKWARD_TEXT, version: second.version })).toBe(true);
      expect(await store.definitions()).toEqual([]);
      await race(0);
      expect([0, first.version, second.version]).not.toContain((await store.definitions())[0].version);
    });

    it('reports new work, finished runs and changed definitions', async () => {
      async function reported<Value>(type: Change['type'], act: () => Promise<Value>, id?: string): Promise<Value> {
        const seen: Change[] = [];
        const stop = store.watch((change) => seen.push(change));
        const value = await act();
        const matches = (change: Change) =>
          change.type === type && (change.type !== 'finished' || !change.ids || change.ids.includes(id ?? ''));
        await vi.waitFor(() => expect(seen.some(matches)).toBe(true), PATIENCE);
        stop();
        return value;
      }
      const id = await reported('work', () => add(job()));
      await reported('finished', async () => ack(await claimOne(), DIE), id);
      await reported('work', () => store.revive(id, bytes('ledger')));
      await reported('work', async () => ack(await claimOne(), { to: 'requeue' }));
      await reported('finished', () => store.cancel(id), id);
      await instanceWithStep();
      await reported('work', async () => ack(await claimOne(), finish('completed')));
      await reported('definitions', () => store.define({ name: 'd', version: 0, value: bytes('v') }));
    });

    it('finishes the calls under way when it closes, and refuses later ones', async () => {
      const adding = add(job());
      await store.close();
      await expect(store.summary()).rejects.toMatchObject({ code: 'SKUA_CLOSED' });
      await reopen();
      expect(await list({})).toEqual([await adding]);
    });

    it('does not create a store unless it is asked to', async () => {
      await expect((await makeSource()).open({ create: false })).rejects.toMatchObject({ code: 'SKUA_NOT_FOUND' });
    });
  });
}

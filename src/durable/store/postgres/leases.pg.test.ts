import { describe, it, vi } from 'vitest';
import { useDatabase } from './fixtures/database.js';
import { Relay } from './fixtures/relay.js';
import { claimOne, completion, FLOWS, job, PATIENCE, TASKS } from './fixtures/runs.js';

const database = await useDatabase();

// Each waits out a real lease, so they wait together.
describe.concurrent('leases', () => {
  it("gives a silent store's work to another, and refuses its late acks and history", async ({ expect }) => {
    const schema = database.newSchema();
    const [silent, other] = [await database.open(schema), await database.open(schema)];
    const [, flow] = await silent.add([job(silent), job(silent, { kind: 'workflow' })]);
    const [oldJob, oldTurn] = [await claimOne(silent), await claimOne(silent, FLOWS)];

    const [newJob, newTurn] = [await claimOne(other), await claimOne(other, FLOWS)];
    expect([newJob.id, newJob.lost, newTurn.id, newTurn.lost]).toEqual([oldJob.id, 1, flow, 1]);
    const events = (ref: string) => [{ type: 'memo', ref }];
    const late = [
      { ...completion(oldJob), next: { to: 'hold' }, attemptState: Buffer.from('late') },
      completion(oldTurn, { events: events('late'), runs: [job(silent)], count: ['late'] }),
    ];
    expect(await silent.ack(late)).toEqual([false, false]);
    expect(await other.ack([completion(newJob), completion(newTurn, { events: events('current') })])).toEqual([
      true,
      true,
    ]);

    expect((await other.events(flow, 0, 10)).map(({ ref }) => ref)).toEqual(['current']);
    expect((await other.get([oldJob.id]))[0]?.attemptState).toBeUndefined();
    expect([(await other.summary()).counters, (await other.claim(TASKS)).claims]).toEqual([[], []]);
  });

  it('keeps a claim that is renewed for longer than its lease', async ({ expect }) => {
    const store = await database.open();
    await store.add([job(store), job(store)]);
    const [renewed, neglected] = [await claimOne(store), await claimOne(store)];
    await vi.waitFor(async () => {
      await store.renew([renewed]);
      expect((await store.claim(TASKS)).claims).toMatchObject([{ id: neglected.id, lost: 1 }]);
    }, PATIENCE);
    expect(await store.ack([completion(renewed), completion(neglected)])).toEqual([true, false]);
  });

  it.for([
    ['between two statements', 'COMMIT'],
    ['in the middle of a statement', 'INSERT INTO counters'],
  ])('takes over from a store that was cut off %s of its ack', async ([, statement], { expect }) => {
    const schema = database.newSchema();
    const relay = await Relay.to(database.url);
    const [cutOff, other] = [await database.open(schema, relay.url), await database.open(schema)];
    const [id] = await other.add([job(other, { kind: 'workflow' })]);
    const claim = await claimOne(cutOff, FLOWS);
    // From the statement on nothing gets through, so that the store cannot rescue itself.
    let stalled = false;
    relay.onRequest = (bytes) => {
      stalled ||= bytes.includes(statement);
      return stalled ? 'stall' : undefined;
    };
    const acking = cutOff.ack([completion(claim, { count: ['cut off'] })]).catch((error) => error.code);

    expect(await claimOne(other, FLOWS)).toMatchObject({ id, lost: 1 });
    expect((await other.summary()).counters).toEqual([]);
    await relay.stop();
    expect(await acking).toBe('SKUA_STORE_UNAVAILABLE');
  });
});

import { describe, expect, it } from 'vitest';
import { eventually, fileApp, filePool, newJournal, testApp } from '../fixtures/harness.js';
import { newStore } from '../fixtures/store.js';

const pool = filePool();
const { app } = await fileApp(pool, { negate: (number) => -number });
const resultsOf = (accepted) => Promise.all(accepted.map(({ id }) => app.result(id)));

describe('publish', () => {
  it('starts each subscriber once for a key, and keeps the keys of events apart', async () => {
    const subscribing = [
      app.subscribe('paid', { task: 'double' }),
      app.subscribe('paid', { task: 'double' }),
      app.subscribe('paid', { workflow: 'negate' }),
      app.subscribe('paid:a', { task: 'double' }),
    ];
    const first = await app.publish('paid', 4, { key: 'a:b' });
    await Promise.all(subscribing);
    expect((await resultsOf(first)).sort()).toEqual([-4, 8]);
    expect(await app.publish('paid', 5, { key: 'a:b' })).toEqual(first.map(({ id }) => ({ id, duplicate: true })));
    expect(await resultsOf(await app.publish('paid:a', 6, { key: 'b' }))).toEqual([12]);
    expect([
      await app.unsubscribe('paid', { task: 'double' }),
      await app.unsubscribe('paid', { task: 'double' }),
    ]).toEqual([true, false]);
    expect([await resultsOf(await app.publish('paid', 1)), await app.publish('unheard')]).toEqual([[-1], []]);
  });

  it('finds the subscriptions of an earlier app, and is stored though close follows at once', async () => {
    const store = await newStore();
    const first = await testApp({ store });
    await first.subscribe('event', { task: 'double' });
    const [[{ id }]] = await Promise.all([first.publish('event', 1), first.close()]);
    const second = await testApp({ pool, store });
    const [later] = await second.publish('event', 2);
    expect([await second.result(id), await second.result(later.id)]).toEqual([2, 4]);
  });
});

describe('reconcile', () => {
  it('repairs each key once, tries a failed repair again, and survives a failing find', async () => {
    const journal = newJournal();
    const errors = [];
    app.on('error', ({ message }) => errors.push(message));
    let passes = 0;
    const reconciler = await app.reconcile('orders', {
      everyMs: 5,
      task: 'act',
      async find() {
        if (++passes === 1) throw new Error('database down');
        if (passes === 2) return undefined;
        return [
          { key: 5 },
          { key: 'a', input: journal.act('a') },
          { key: 'b', input: journal.act('b', { failUntil: journal.gate() }) },
        ];
      },
    });
    await eventually(() => expect(journal.lines().filter((line) => line === 'b').length).toBeGreaterThan(1));
    journal.open();
    await eventually(async () => expect(await app.list({ name: 'act', state: 'completed' })).toHaveLength(2));
    reconciler.stop();
    expect(journal.lines().filter((line) => line === 'a')).toEqual(['a']);
    expect(errors.slice(0, 3)).toEqual([
      'The reconciler "orders" failed: database down',
      expect.stringContaining('must be an array'),
      expect.stringContaining('The key'),
    ]);
  });
});

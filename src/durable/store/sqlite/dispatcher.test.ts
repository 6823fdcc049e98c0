import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { propertySettings } from '../../../../properties/settings.js';
import { connect } from './driver.js';
import { Executor } from './executor.js';
import { ask, ownDriver } from './fixtures/files.js';
import { idOf } from './ids.js';
import { MIGRATIONS } from './schema.js';

const DAY = 86_400_000;
const REQUEST = { queue: 'task', names: ['a', 'b'], maxBytes: 2 ** 26 };
const BAD_CALL = { number: 2, method: 'add', args: [[{ id: 'not an id' }]] };

/** A store in memory, on a clock that the test sets, which counts its statements. */
function newStore() {
  const real = connect(':memory:', ownDriver);
  real.exec(MIGRATIONS.join(';'));
  const store = { now: 100 * DAY, statements: 0, rows: 0, close: real.close };
  const counted = (method) => (sql, values) => ++store.statements && method(sql, values);
  const connection = { ...real, all: counted(real.all), run: counted(real.run) };
  const executor = new Executor({ connection, path: '', now: () => store.now });
  const job = (fields) => ({
    id: idOf(++store.rows, executor.identity.tag),
    kind: 'job',
    name: 'a',
    priority: 0,
    input: Buffer.of(1),
    ...fields,
  });
  return Object.assign(store, {
    add: (jobs) => ask(executor, 'add', jobs.map(job)).value,
    /** Beside a bad call, the claim is made, undone and made again. */
    claim(request, undone = false) {
      const call = { number: 1, method: 'claim', args: [{ ...REQUEST, ...request }] };
      return executor.answer(undone ? [call, BAD_CALL] : [call]).replies[0].value;
    },
    ack: (claims, next = { to: 'finish', state: 'completed' }) =>
      ask(
        executor,
        'ack',
        claims.map(({ id, token }) => ({ id, token, next })),
      ),
  });
}

describe('claims', () => {
  it('are the most urgent that no limit or affinity holds back, whatever came before', () => {
    const job = fc.record({
      name: fc.constantFrom('a', 'b'),
      priority: fc.constantFrom(0, 0, 1, -1),
      limit: fc.constantFrom(undefined, ...[1, 1, 1, 2, 3].map((concurrency, key) => ({ key: `${key}`, concurrency }))),
      affinity: fc.constantFrom(undefined, undefined, 'x', 'y'),
    });
    const round = fc.record({
      jobs: fc.array(job, { maxLength: 12 }),
      limit: fc.integer({ min: 1, max: 6 }),
      busyAffinities: fc.subarray(['x', 'y']),
      undone: fc.boolean(),
      ends: fc.array(fc.constantFrom('hold', 'finish', 'finish', 'requeue'), { maxLength: 8 }),
    });
    const property = fc.property(fc.array(round, { minLength: 10, maxLength: 20 }), (rounds) => {
      const store = newStore();
      let waiting = [];
      let held = [];
      for (const { jobs, limit, busyAffinities, undone, ends } of rounds) {
        waiting.push(...store.add(jobs).map((id, index) => ({ id, ...jobs[index] })));
        waiting.sort((left, right) => right.priority - left.priority || (left.id < right.id ? -1 : 1));
        const expected = [];
        const hasRoom = ({ key, concurrency }) =>
          [...held, ...expected].filter((run) => run.limit?.key === key).length < concurrency;
        for (const run of waiting) {
          const free = !busyAffinities.includes(run.affinity) && (!run.limit || hasRoom(run.limit));
          if (free && expected.length < limit) expected.push(run);
        }
        const { claims } = store.claim({ limit, busyAffinities }, undone);
        expect(claims.map(({ id }) => id)).toEqual(expected.map(({ id }) => id));
        waiting = waiting.filter((run) => !expected.includes(run));
        held = [...held, ...expected.map((run, index) => ({ ...run, token: claims[index].token }))].filter(
          (run, index) => {
            const end = ends[index] ?? 'hold';
            if (end !== 'hold') store.ack([run], { to: end, state: 'completed' });
            if (end === 'requeue') waiting.push(run);
            return end === 'hold';
          },
        );
      }
      store.close();
    });
    fc.assert(property, propertySettings(30));
  });

  it.each([
    ['at their concurrency', { concurrency: 1 }, false],
    ['waiting for their rate', { perSecond: 0.001 }, true],
    ['with room again', { concurrency: 1 }, true],
  ])('take no more statements beside 300 backlogs than beside 30, with keys %s', (_, numbers, finish) => {
    const [few, many] = [30, 300].map((keys) => {
      const store = newStore();
      store.add(Array.from({ length: 3 * keys }, (_, index) => ({ limit: { key: `${index % keys}`, ...numbers } })));
      const { claims } = store.claim({ limit: 1000 });
      expect(claims).toHaveLength(keys);
      if (finish) store.ack(claims);
      store.claim({ limit: 5 });
      const [urgent] = store.add([{ priority: 1 }]);
      const before = store.statements;
      expect(store.claim({ limit: 5 }).claims[0].id).toBe(urgent);
      store.close();
      return store.statements - before;
    });
    expect(many).toBe(few);
  });

  it('keep to a rate in every second, and use it, when they are made as retryAt says', () => {
    const store = newStore();
    store.add(Array.from({ length: 300 }, () => ({ limit: { key: 'k', perSecond: 100 } })));
    const times = [];
    while (times.length < 300) {
      const { claims, retryAt } = store.claim({ limit: 50 });
      times.push(...claims.map(() => store.now));
      store.now = retryAt + (times.length % 7);
    }
    const spans = times.slice(100).map((time, index) => time - times[index]);
    expect([Math.min(...spans) >= 1000, Math.max(...spans) < 1100]).toEqual([true, true]);
    store.close();
  });

  it('go on under a rate after the clock has been a day ahead', () => {
    const store = newStore();
    store.add(Array.from({ length: 3 }, () => ({ limit: { key: 'k', perSecond: 1 } })));
    const claimAt = (ms) => {
      store.now += ms;
      return store.claim({ limit: 5 }).claims.length;
    };
    expect([claimAt(DAY), claimAt(-DAY), claimAt(500), claimAt(600)]).toEqual([1, 1, 0, 1]);
    store.close();
  });
});

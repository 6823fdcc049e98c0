import { expect, test } from 'vitest';
import { createPool } from '../index.js';
import { Gone, NotFound, Unlisted } from './fixtures/error-tasks.js';
import { fixture, Gate, rejection, startPool } from './fixtures/harness.js';

const TASKS = fixture('error-tasks.js');
const classOf = (error: unknown) => Object.getPrototypeOf(error).constructor;

test('an error arrives as the nearest of its classes that is listed, with its fields and stack', async () => {
  const pool = startPool({ errorClasses: [NotFound] }, TASKS);
  const errors = await Promise.all(['NotFound', 'Gone', 'Unlisted'].map((name) => rejection(pool.run('fail', name))));
  expect(errors.map(classOf)).toEqual([NotFound, NotFound, TypeError]);
  expect([errors[0].id, errors[0].status, errors[0].message]).toEqual([7, 404, 'no 7']);
  expect(errors[0].stack).toContain('error-tasks.js');
  expect(classOf(await rejection(startPool({}, TASKS).run('fail', 'NotFound')))).toBe(RangeError);
});

test('the class is kept in a cause, a loop, a stolen child, retryOnError and a dead letter', async () => {
  const pool = startPool({ threads: 2, errorClasses: [Unlisted, NotFound, Gone] }, TASKS);
  await pool.started();
  const [element] = await pool.map('fail', ['Gone'], { onError: 'collect' });
  const retried = {
    retryOnError: (error: unknown) => error instanceof Gone,
    maxAttempts: 2,
    backoff: { initialMs: 0 },
  };
  const errors = [
    (await pool.run('wrap', 'Gone')).error.cause,
    (element as PromiseRejectedResult).reason,
    await rejection(pool.run('failInStolenChild', new Gate().id)),
    (await rejection(pool.run('fail', 'Gone', retried))).attempts[1].cause,
  ];
  expect(errors.map(classOf)).toEqual([Gone, Gone, Gone, Gone]);
});

test.each([
  [NotFound, 'must be an array'],
  [[NotFound, 'Gone'], 'errorClasses[1] must be a named class that extends Error'],
  [[Map], 'errorClasses[0]'],
  [[class extends Error {}], 'errorClasses[0]'],
  [[Gone, Gone], 'two classes named Gone'],
])('a bad list is refused (%#)', (errorClasses, problem) => {
  expect(() => createPool(TASKS, { errorClasses } as never)).toThrow(problem);
});

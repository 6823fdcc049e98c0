import { expect, test } from 'vitest';
import { problemsIn, problemWith } from './check-imports.js';

const problemsOf = (sources: Record<string, string>) => problemsIn(new Map(Object.entries(sources)));

test.each([
  ['protocol/memory/slot.ts', 'node:os', 'nothing outside'],
  ['protocol/memory/slot.ts', '../../codec/index.js', 'up the layers'],
  ['protocol/memory/slot.ts', '../queue/lane.js', 'up the layers'],
  ['pool/pool.ts', '../worker/main.js', 'up the layers'],
  ['worker/fork/frame.ts', '../../pool/items/item.js', 'up the layers'],
  ['pool/items/item.ts', '../threads/thread.js', 'up the layers'],
  ['pool/dispatch/acks.ts', '../recovery/redelivery.js', 'up the layers'],
  ['pool/parallel/map.ts', '../coordinator.js', 'up the layers'],
  ['pool/pool.ts', 'croner', 'third-party'],
  ['index.ts', 'croner', 'third-party'],
  ['durable/api/app.ts', '../../pool/coordinator.js', 'past the extension'],
  ['durable/api/app.ts', '../../observe/index.js', 'up the layers'],
  ['elsewhere/new.ts', './other.js', 'no rank'],
  ['pool/elsewhere/new.ts', './other.js', 'no rank'],
])('%s may not import %s', (file, specifier, problem) => {
  expect(problemWith(file, specifier)).toContain(problem);
});

test.each([
  ['pool/parallel/map.ts', '../../codec/index.js'],
  ['pool/parallel/map.ts', '../items/item.js'],
  ['pool/pool.ts', './parallel/map.js'],
  ['codec/decoder.ts', '../api/errors.js'],
  ['durable/api/app.ts', '../../pool/extension.js'],
  ['durable/api/app.ts', 'croner'],
])('%s may import %s', (file, specifier) => {
  expect(problemWith(file, specifier)).toBeUndefined();
});

test('a circle is refused, even through types and re-exports, and two ways to one file are not', () => {
  const sources = {
    'cli/a.ts': `import './b.js'; import './c.js';`,
    'cli/b.ts': `export * from './c.js';`,
    'cli/c.ts': '',
  };
  expect(problemsOf(sources)).toEqual([]);
  for (const closing of [`import type { A } from './a.js';`, `type A = import('./a.js').A;`]) {
    expect(problemsOf({ ...sources, 'cli/c.ts': closing })).toEqual([
      'src/cli/a.ts is in a circle of imports: cli/a.ts → cli/b.ts → cli/c.ts → cli/a.ts',
    ]);
  }
});

test.each([
  [`import { setTimeout } from 'node:timers/promises';`, 'node:timers/promises'],
  [`process.getBuiltinModule('node:timers')`, 'node:timers'],
  ['setTimeout(run, 1)', 'setTimeout'],
  ['new Promise(setImmediate)', 'setImmediate'],
  ['const timers = { setInterval }', 'setInterval'],
  ['globalThis.setTimeout(run)', 'globalThis.setTimeout'],
  ['globalThis.performance.now()', 'performance.now'],
  ['const { random: chance } = Math', 'Math.random'],
  ['new threads.Worker(script)', 'new Worker'],
  ['Atomics.waitAsync(words, 0, 0)', 'Atomics.waitAsync'],
])('the pool and the worker may not say %s', (text, use) => {
  expect(problemsOf({ 'pool/a.ts': text, 'worker/a.ts': text, 'platform/a.ts': text })).toEqual([
    `src/pool/a.ts must get this from src/platform: ${use}`,
    `src/worker/a.ts must get this from src/platform: ${use}`,
  ]);
});

test("the platform's own timers, and Node's in a comment, are allowed", () => {
  const text = `
    import { setTimeout } from '../platform/clock.js';
    // Not Math.random(), and no new Worker().
    setTimeout(() => clock.setImmediate(Atomics.notify));`;
  expect(problemsOf({ 'pool/a.ts': text })).toEqual([]);
});

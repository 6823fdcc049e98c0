import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { runScript } from './pool/fixtures/harness.js';

/** What version 0.1.0 exported, and the `typeof` of each. `native-free/released` has its types. */
const RELEASED = {
  skua: { createPool: 'function', SkuaError: 'function', transfer: 'function' },
  'skua/durable': { attach: 'function', nextRuns: 'function', openDurable: 'function' },
  'skua/postgres': { postgres: 'function' },
  'skua/observe': {
    instrument: 'function',
    PROMETHEUS_CONTENT_TYPE: 'string',
    prometheus: 'function',
    recordTrace: 'function',
    registerMetrics: 'function',
    serveDashboard: 'function',
  },
  'skua/piscina': {
    ArrayTaskQueue: 'function',
    FixedQueue: 'function',
    isWorkerThread: 'boolean',
    move: 'function',
    Piscina: 'function',
    queueOptionsSymbol: 'symbol',
    transferableSymbol: 'symbol',
    valueSymbol: 'symbol',
    version: 'string',
    workerData: 'undefined',
  },
};

const require = createRequire(import.meta.url);
const entries = Object.keys(manifest.exports)
  .filter((path) => !path.endsWith('.json'))
  .map((path) => `skua${path.slice(1)}`);

// In a process of its own, so that Node resolves the entries and not Vite.
const { stdout } = await runScript(`
  const imported = {};
  for (const entry of ${JSON.stringify(entries)}) {
    imported[entry] = Object.fromEntries(Object.entries(await import(entry)).map(([name, value]) => [name, typeof value]));
  }
  console.log(JSON.stringify(imported));`);
const imported = JSON.parse(stdout);

test.each(Object.entries(RELEASED))('%s exports all that it did when it was released', (entry, released) => {
  expect(imported[entry]).toMatchObject(released);
});

test.each(entries)('%s gives require all that it gives import', (entry) => {
  const { default: _, ...named } = imported[entry];
  const required = require(entry);
  const found = Object.keys(named).filter((name) => name in required);
  expect(Object.fromEntries(found.map((name) => [name, typeof required[name]]))).toEqual(named);
});

test('skua/piscina is itself the class, as piscina is', () => {
  expect(imported['skua/piscina'].default).toBe('function');
  expect(require('skua/piscina')).toBe(require('skua/piscina').Piscina);
});

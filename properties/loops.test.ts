import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { lines } from '../src/index.js';
import { folderWith } from '../src/pool/fixtures/harness.js';
import { poolShape, underKills } from './fixtures/scripted-pool.js';
import { propertySettings } from './settings.js';

const NO_TIMEOUT = 0;

const script = fc.oneof(
  fc.record({ slowMs: fc.integer({ min: 1, max: 20 }) }),
  fc.record({ fault: fc.constantFrom('flaky', 'exit') }),
  fc.record({ value: fc.jsonValue({ maxDepth: 2 }) }),
);

/** A length, and scripts for a few of the indices below it. */
function scripted(scripts) {
  return fc
    .tuple(fc.integer({ min: 1, max: 8000 }), fc.array(fc.tuple(fc.nat(), scripts), { maxLength: 6 }))
    .map(([length, events]) => ({
      length,
      events: events.map(([index, event], fuse) => [index % length, { ...event, fuse }]),
    }));
}

const SOURCES = {
  array: (inputs) => inputs,
  iterator: (inputs) => inputs.values(),
  async *generator(inputs) {
    yield* inputs;
  },
};

const call = fc.record({
  task: fc.constantFrom('element', 'elementAsync'),
  source: fc.constantFrom(...Object.keys(SOURCES)),
  way: fc.constantFrom('map', 'ordered', 'unordered'),
  onError: fc.constantFrom('collect', 'throw'),
  leaseMs: fc.constantFrom(Infinity, Infinity, 3_600_000),
});

function serialEntry(input, index) {
  if (input.throws) return { status: 'rejected', reason: input.throws, index };
  return { status: 'fulfilled', value: typeof input === 'number' ? input + 1 : input.value, index };
}

async function observe(pool, inputs, { task, source, way, ...options }) {
  const seen = [];
  try {
    if (way === 'map') return { seen: await pool.map(task, SOURCES[source](inputs), options) };
    const ordered = way === 'ordered';
    for await (const value of pool.stream(task, SOURCES[source](inputs), { ...options, ordered })) seen.push(value);
    return { seen };
  } catch (error) {
    return { seen, error };
  }
}

test('map and stream give what a serial loop gives, under kills', { timeout: NO_TIMEOUT }, async () => {
  const elements = scripted(fc.oneof({ arbitrary: script, weight: 5 }, fc.constant({ throws: 'for good' })));
  const property = fc.asyncProperty(poolShape, elements, call, (shape, { length, events }, how) =>
    underKills(shape, async (pool) => {
      const inputs = Object.assign([...Array(length).keys()], Object.fromEntries(events));
      const expected = inputs.map(serialEntry);
      const values = expected.map(({ value }) => value);
      const firstFailure = expected.findIndex(({ status }) => status === 'rejected');
      const { seen, error } = await observe(pool, inputs, how);
      if (how.onError === 'collect') {
        if (how.way === 'unordered') seen.sort((a, b) => a.index - b.index);
        const entries = seen.map((entry) => (entry.reason ? { ...entry, reason: entry.reason.message } : entry));
        expect([entries, error]).toEqual([expected, undefined]);
      } else if (firstFailure < 0) {
        const arranged = (list) => (how.way === 'unordered' ? list.map((value) => JSON.stringify(value)).sort() : list);
        expect([arranged(seen), error]).toEqual([arranged(values), undefined]);
      } else {
        expect([error.message, expected[error.index].status]).toEqual(['for good', 'rejected']);
        if (how.way === 'ordered') expect([seen, error.index]).toEqual([values.slice(0, firstFailure), firstFailure]);
      }
    }),
  );
  await fc.assert(property, propertySettings(12));
});

test('reduceRange meets each index once and in order, under kills', { timeout: NO_TIMEOUT }, async () => {
  const cut = fc.record({ start: fc.integer(), grain: fc.constantFrom(1, 2, 7, 500) });
  const property = fc.asyncProperty(poolShape, scripted(script), cut, (shape, { length, events }, { start, grain }) =>
    underKills(shape, async (pool) => {
      const range = { start, end: start + length, input: events.map(([index, event]) => [start + index, event]) };
      const met = await pool.reduceRange('indices', range, (left, right) => left.concat(right), { grain });
      expect(met).toEqual(Array.from({ length }, (_, offset) => start + offset));
    }),
  );
  await fc.assert(property, propertySettings(8));
});

test('each line of a file, and each input of reduce, counts once and in order, under kills', {
  timeout: NO_TIMEOUT,
}, async () => {
  const path = join(folderWith({}), 'lines.txt');
  const concat = (left, right) => left.concat(right);
  const ways = {
    reduce: (pool) => pool.reduce('eachLine', lines(path), concat),
    reduceWithGrain: (pool) => pool.reduce('eachLine', lines(path), concat, { grain: 7 }),
    reduceInMemory: (pool, texts) => pool.reduce('eachLine', texts.values(), concat),
    map: (pool) => pool.map('line', lines(path)),
  };
  const form = fc.record({
    way: fc.constantFrom(...Object.keys(ways)),
    words: fc.array(fc.string({ unit: fc.constantFrom(...'aé語😀\ufeff ') }), { minLength: 1 }),
    mark: fc.constantFrom('', '\ufeff'),
    lineEnd: fc.constantFrom('\n', '\r\n'),
    endsLast: fc.boolean(),
  });
  const property = fc.asyncProperty(poolShape, scripted(script), form, (shape, { length, events }, how) =>
    underKills(shape, async (pool) => {
      const { way, words, mark, lineEnd, endsLast } = how;
      const texts = Array.from({ length }, (_, index) => (index % 9 === 1 ? '' : index + words[index % words.length]));
      for (const [index, event] of events) texts[index] = JSON.stringify(event);
      writeFileSync(path, mark + texts.join(lineEnd) + (endsLast || texts.at(-1) === '' ? lineEnd : ''));
      expect(await ways[way](pool, texts)).toEqual(texts);
    }),
  );
  await fc.assert(property, propertySettings(8));
});

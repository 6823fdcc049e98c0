import { expect, test } from 'vitest';
import { problemWith } from './check-imports.js';

test.each([
  ['protocol/slot.ts', 'node:os', 'nothing outside'],
  ['protocol/slot.ts', '../codec/index.js', 'up the layers'],
  ['pool/pump.ts', '../worker/runner.js', 'up the layers'],
  ['worker/fork/frame.ts', '../../pool/item.js', 'up the layers'],
  ['pool/pump.ts', 'croner', 'third-party'],
  ['durable/app.ts', '../pool/coordinator.js', 'past the extension'],
  ['durable/app.ts', '../observe/index.js', 'up the layers'],
  ['elsewhere/new.ts', './other.js', 'no rank'],
])('%s may not import %s', (file, specifier, problem) => {
  expect(problemWith(file, specifier)).toContain(problem);
});

test.each([
  ['pool/loops/map.ts', '../../codec/index.js'],
  ['codec/decoder.ts', '../errors.js'],
  ['durable/app.ts', '../pool/extension.js'],
  ['durable/app.ts', 'croner'],
])('%s may import %s', (file, specifier) => {
  expect(problemWith(file, specifier)).toBeUndefined();
});

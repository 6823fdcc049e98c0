import { createRequire } from 'node:module';
import { expect, test } from 'vitest';
import { SkuaError } from './errors.js';

test('a SkuaError carries its code and cause, and only SkuaErrors are instances', () => {
  const error = new SkuaError('SKUA_CLOSED', 'closed', { cause: 1 });
  expect(error).toMatchObject({ name: 'SkuaError', code: 'SKUA_CLOSED', cause: 1 });
  expect(error).toBeInstanceOf(SkuaError);
  expect(new Error('other')).not.toBeInstanceOf(SkuaError);
});

test('an error is an instance of its own class and of those above it, and of no other subclass', () => {
  class Declined extends SkuaError {}
  class Expired extends Declined {}
  class Unrelated extends SkuaError {}
  const classes = [SkuaError, Declined, Expired, Unrelated];
  const classesOf = (value: unknown) => classes.filter((each) => value instanceof each);
  expect(classesOf(new SkuaError('SKUA_CLOSED', ''))).toEqual([SkuaError]);
  expect(classesOf(new Declined('SKUA_CLOSED', ''))).toEqual([SkuaError, Declined]);
  expect(classesOf(new Expired('SKUA_CLOSED', ''))).toEqual([SkuaError, Declined, Expired]);
  expect([null, undefined, 'text'].flatMap(classesOf)).toEqual([]);
});

test("another copy's error is a SkuaError, and no instance of this copy's subclasses", () => {
  const Other = createRequire(import.meta.url)('skua').SkuaError;
  class Declined extends SkuaError {}
  expect(Other).not.toBe(SkuaError);
  expect(new Other('SKUA_CLOSED', '')).toBeInstanceOf(SkuaError);
  expect(new Other('SKUA_CLOSED', '')).not.toBeInstanceOf(Declined);
  expect(new Declined('SKUA_CLOSED', '')).toBeInstanceOf(Other);
});

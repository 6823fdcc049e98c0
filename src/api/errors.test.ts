import { expect, test } from 'vitest';
import { SkuaError } from './errors.js';

test('a SkuaError carries its code and cause, and only SkuaErrors are instances', () => {
  const error = new SkuaError('SKUA_CLOSED', 'closed', { cause: 1 });
  expect(error).toMatchObject({ name: 'SkuaError', code: 'SKUA_CLOSED', cause: 1 });
  expect(error).toBeInstanceOf(SkuaError);
  expect(new Error('other')).not.toBeInstanceOf(SkuaError);
});

import { expect, test } from 'vitest';
import { startPool } from '../fixtures/harness.js';

test('a value that cannot be copied is refused where later threads need a copy', async () => {
  const [pool, value] = [startPool(), { stream: new ReadableStream() }];
  const refusal = { code: 'SKUA_UNCLONEABLE' };
  expect(() => pool.share(value)).toThrow(expect.objectContaining(refusal));
  await expect(pool.broadcast('echo', value, { sticky: true })).rejects.toMatchObject(refusal);
});

import { inspect } from 'node:util';
import { describe, expect, it } from 'vitest';
import { postgres } from './index.js';
import { resolveSettings } from './settings.js';

const ADDRESS = 'postgres://app:hunter2@127.0.0.1:5432/jobs';

function refusal(address, options?) {
  try {
    postgres(address, options);
  } catch (error) {
    return error;
  }
  throw new Error('It was accepted');
}

describe('the connection string', () => {
  it.each([
    ADDRESS,
    'postgresql://localhost',
    'postgres://app:p@ss@localhost/jobs',
    'postgres://app:p%2Fss@[::1]:5432/jobs?sslmode=verify-full',
    'postgres://app@/jobs?host=/run/postgresql',
    'postgres:///jobs?user=app@example.com',
  ])('may be %s', (address) => {
    expect(resolveSettings(address).connectionString).toBe(address);
  });

  it.each([` ${ADDRESS}\r\n`, `"${ADDRESS}"`, `'${ADDRESS}'\n`])(
    'loses what an environment file left on %j',
    (given) => {
      expect(resolveSettings(given).connectionString).toBe(ADDRESS);
    },
  );

  it.each([
    [undefined, /is missing/],
    ['  ', /is missing/],
    ['host=localhost password=hunter2', /must be a URL/],
    ['mysql://app:hunter2@localhost/jobs', /must be a URL/],
    ['postgres://app:hunter2@localhost:port/jobs', /is not a URL/],
    ['postgres://app:12/hunter2@localhost/jobs', /%2F/],
    ['postgres://app:12?hunter2@localhost/jobs', /%3F/],
    ['postgres://app:12#hunter2@localhost/jobs', /%23/],
    [`${ADDRESS}?options=${'x'.repeat(20_000)}`, /longer than 16384/],
  ])('is refused without being quoted, case %#', (address, reason) => {
    const error = refusal(address);
    expect(error).toMatchObject({ code: 'SKUA_INVALID_OPTION', message: expect.stringMatching(reason) });
    expect(inspect(error)).not.toContain('hunter2');
  });

  it('cannot be printed from the source', () => {
    expect(inspect(postgres(ADDRESS), { showHidden: true, depth: null })).not.toContain('hunter2');
  });
});

it.each([
  [{ shema: 'x' }, /unknown option "shema"/],
  [{ schema: 'Jobs' }, /schema must be/],
  [{ schema: 'a"; DROP SCHEMA public; --' }, /schema must be/],
  [{ schema: 'pg_jobs' }, /schema must be/],
  [{ schema: 'x'.repeat(41) }, /schema must be/],
  [{ leaseMs: 9999 }, /leaseMs must be a whole number from 10000/],
  [{ leaseMs: '30000' }, /leaseMs must be/],
  [{ maxConnections: 3 }, /maxConnections must be a whole number from 4/],
  [null, /options must be an object/],
])('refuses the options %j by name', (options, reason) => {
  expect(refusal(ADDRESS, options)).toMatchObject({
    code: 'SKUA_INVALID_OPTION',
    message: expect.stringMatching(reason),
  });
});

import { expect, test } from 'vitest';
import { pathOf } from './location.js';

test.each([
  ['jobs.db', 'jobs.db'],
  ['data/host=a/jobs.db', 'data/host=a/jobs.db'],
  ['C://data/jobs.db', 'C://data/jobs.db'],
  ['file:jobs.db', 'jobs.db'],
  ['file:./my%20jobs.db', './my jobs.db'],
  ['file:/data/jobs.db', '/data/jobs.db'],
  [new URL('file:///data/my jobs.db'), '/data/my jobs.db'],
])('%s is the file %s', (location, path) => {
  expect(pathOf(location)).toBe(path);
});

test.each([
  '"postgres://app:secret@localhost/jobs"',
  'DATABASE_URL=postgres://app:secret@localhost/jobs',
  'jdbc:postgresql://localhost/jobs?password=secret',
  'host=localhost password=secret',
  'Server=localhost;Password=secret',
  'file://app:secret@localhost/jobs.db',
  'file:secret.db?mode=memory',
  'file::memory:',
  'secret.db\r',
  ' secret.db',
  '"secret.db"',
])('%s is refused, and not repeated', (location) => {
  expect(() => pathOf(location)).toThrow(
    expect.objectContaining({ code: 'SKUA_INVALID_OPTION', message: expect.not.stringContaining('secret') }),
  );
});

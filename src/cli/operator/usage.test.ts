import { expect, test, vi } from 'vitest';
import { UsageError } from '../../toolkit/command.js';
import { cancelCommand } from './controls.js';
import { cronCommand } from './cron.js';
import { dashboardCommand } from './dashboard.js';
import { deadLettersCommand } from './dead-letters.js';
import { formatJson } from './json.js';
import { listCommand } from './list.js';
import { resumeCommand } from './pausing.js';
import { signalCommand } from './signal.js';
import { statsCommand } from './stats.js';
import { enqueueCommand } from './submitting.js';

test.each([
  [/too few arguments/, statsCommand, []],
  [/too many arguments/, cancelCommand, ['jobs.db', 'a', 'b']],
  [/SKUA_NOT_SET is not set/, statsCommand, ['env:SKUA_NOT_SET']],
  [/--schema is for PostgreSQL/, statsCommand, ['jobs.db', '--schema', 'other']],
  [/--limit takes whole numbers/, listCommand, ['jobs.db', '--limit', '0']],
  [/not JSON/, signalCommand, ['jobs.db', 'id', 'approval', 'no']],
  [/not JSON.*position 7/, signalCommand, ['jobs.db', 'id', 'approval', '{"a":1,}']],
  [/9007199254740993 cannot be held/, signalCommand, ['jobs.db', 'id', 'refund', '{"order":9007199254740993}']],
  [/shell removes/, enqueueCommand, ['jobs.db', 'send', '{id:1}']],
  [/straight double quotes/, enqueueCommand, ['jobs.db', 'send', '{“id”:1}']],
  [/trailing commas/, enqueueCommand, ['jobs.db', 'send', '{"id":1,}']],
  [/put the value in quotes/, enqueueCommand, ['jobs.db', 'send', '{id:', '1}']],
  [/not both/, enqueueCommand, ['jobs.db', 'send', '1', '--input', 'one.json']],
  [/--delay takes whole numbers/, enqueueCommand, ['jobs.db', 'send', '--delay', '5m']],
  [/--at takes/, enqueueCommand, ['jobs.db', 'send', '--at', '01/02/2030']],
  [/one of an id, --all and --task/, resumeCommand, ['jobs.db']],
  [/one of an id, --all and --task/, resumeCommand, ['jobs.db', 'id', '--all']],
  [/another kind of address/, statsCommand, ['host=localhost password=secret']],
  [/either ids or --all/, deadLettersCommand, ['discard', 'jobs.db']],
  [/either ids or --all/, deadLettersCommand, ['discard', 'jobs.db', 'id', '--all']],
  [/would not narrow discard/, deadLettersCommand, ['discard', 'jobs.db', '--all', '--limit', '1']],
  [/SKUA_DASHBOARD_TOKEN/, dashboardCommand, ['jobs.db', '--host', '0.0.0.0']],
  [/in quotes/, cronCommand, ['0', '9', 'README.md']],
  [/minute/, cronCommand, ['61 * * * *']],
  [/IANA/, cronCommand, ['0 9 * * *', '--timezone', 'Mars/Olympus']],
  [/--from takes/, cronCommand, ['0 9 * * *', '--from', '2030-02-30']],
  [/--from takes/, cronCommand, ['0 9 * * *', '--from', '2030-01-31 08:00']],
])('refuses with %s', async (message, command, args) => {
  const refused = command.run(args);
  await expect(refused).rejects.toThrow(message);
  await expect(refused).rejects.toBeInstanceOf(UsageError);
});

test('cron prints local times and instants across a change of the clocks', async () => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  const args = ['0 9 * * *', '--timezone', 'Europe/Oslo\r', '--from', '2030-03-30T01:00+01:00', '--count', '2'];
  await cronCommand.run(args);
  await cronCommand.run([...args, '--json']);
  const [[table], [json]] = log.mock.calls;
  log.mockRestore();
  expect(table.split('\n').slice(1)).toEqual([
    'Sat 2030-03-30 09:00:00  2030-03-30T08:00:00Z  8 h',
    'Sun 2030-03-31 09:00:00  2030-03-31T07:00:00Z  1.3 d',
  ]);
  expect(JSON.parse(json)).toEqual(['2030-03-30T08:00:00.000Z', '2030-03-31T07:00:00.000Z']);
});

test('JSON holds whatever a store can', () => {
  const shared = { once: 1 };
  const error = Object.assign(new RangeError('outer', { cause: 'inner' }), { code: 'E_FAR' });
  const value = { error, map: new Map([[1n, new Set([NaN])]]), bytes: Buffer.from('hi'), twice: [shared, shared] };
  value.self = value;
  expect(JSON.parse(formatJson(value))).toEqual({
    error: { name: 'RangeError', message: 'outer', stack: error.stack, cause: 'inner', code: 'E_FAR' },
    map: [['1', ['NaN']]],
    bytes: { base64: 'aGk=' },
    twice: [shared, shared],
    self: '[Circular]',
  });
});

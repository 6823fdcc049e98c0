import { describe, expect, it } from 'vitest';
import { nextRuns } from './cron.js';
import { decideFiring, followClock } from './firing.js';

/** A Thursday. */
const NEW_YEAR = '2026-01-01T00:00:00Z';
const runs = (cron, count, from = NEW_YEAR, timezone = undefined) =>
  nextRuns(cron, { from: new Date(from), count, timezone }).map((date) => date.toISOString().slice(5, 19));

describe('the cron dialect', () => {
  it.each([
    ['30 9 * * *', ['01-01T09:30:00', '01-02T09:30:00']],
    ['15 30 9 * * *', ['01-01T09:30:15', '01-02T09:30:15']],
    [' \t30   09 * *\u00a0*\r\n', ['01-01T09:30:00', '01-02T09:30:00']],
    ['"30 9 * * *"', ['01-01T09:30:00', '01-02T09:30:00']],
    ['“30\u200b 9 * * FRI–SAT”', ['01-02T09:30:00', '01-03T09:30:00', '01-09T09:30:00']],
    ['30 9 * * 5 - 6', ['01-02T09:30:00', '01-03T09:30:00', '01-09T09:30:00']],
    ['0, 30 9 * * *', ['01-01T09:00:00', '01-01T09:30:00']],
    ['5/15 * * * *', ['01-01T00:05:00', '01-01T00:20:00', '01-01T00:35:00', '01-01T00:50:00', '01-01T01:05:00']],
    ['*/60 * * * *', ['01-01T01:00:00', '01-01T02:00:00']],
    ['10-20/10 0 * * *', ['01-01T00:10:00', '01-01T00:20:00', '01-02T00:10:00']],
    ['@Daily', ['01-02T00:00:00', '01-03T00:00:00']],
    ['@weekly', ['01-04T00:00:00']],
    ['0 0 * * 0', ['01-04T00:00:00', '01-11T00:00:00']],
    ['0 0 * * 7', ['01-04T00:00:00', '01-11T00:00:00']],
    ['0 0 * * sat-Sun', ['01-03T00:00:00', '01-04T00:00:00', '01-10T00:00:00']],
    ['0 0 * * 0-7', ['01-02T00:00:00', '01-03T00:00:00', '01-04T00:00:00']],
    ['0 0 * * 1/2', ['01-02T00:00:00', '01-05T00:00:00', '01-07T00:00:00']],
    ['0 0 * fEb,MARCH monday', ['02-02T00:00:00']],
    ['0 0 0 ? * WED', ['01-07T00:00:00']],
    ['0 0 L * *', ['01-31T00:00:00', '02-28T00:00:00']],
    ['0 0 3W * *', ['01-02T00:00:00']],
    ['0 0 * * fri#2', ['01-09T00:00:00']],
    ['0 0 * * 5L', ['01-30T00:00:00']],
    ['0 0 13 * +fri', ['02-13T00:00:00', '03-13T00:00:00', '11-13T00:00:00']],
    ['0 0 29 2 *', ['02-29T00:00:00']],
    ['0 0 29 2 +mon', ['02-29T00:00:00']],
  ])('takes %j', (cron, expected) => {
    expect(runs(cron, expected.length)).toEqual(expected);
  });

  it.each([
    ['', /0 fields/],
    ['* * * *', /4 fields/],
    ['0 0 0 * * * 2030', /7 fields/],
    ['2030-01-01T00:00:00', /1 field\./],
    ['@reboot', /not one of @yearly/],
    ['60 * * * * *', /second field/],
    ['60 * * * *', /minute field/],
    ['*/0 * * * *', /minute field/],
    ['*/90 * * * *', /minute field.*does not carry/],
    ['1,,2 * * * *', /minute field/],
    ['0 24 * * *', /hour field/],
    ['0 22-2 * * *', /hour field.*backwards/],
    ['0 0 0 * *', /day-of-month field/],
    ['0 0 0 -1 * *', /day-of-month field/],
    ['0 0 * 13 *', /month field/],
    ['0 0 * ma *', /month field/],
    ['0 0 * * 8', /day-of-week field/],
    ['0 0 * * mon#6', /day-of-week field/],
    ['0 0 1 * mon', /ambiguous.*day-of-month and day-of-week/],
    ['0 0 12 ? * 2', /ambiguous in its day-of-week/],
    ['0 0 31 2 *', /never fire.*day-of-month/],
    ['0 0 31 apr,jun *', /never fire.*day-of-month/],
    ['0 0 1 * +mon#2', /never fire/],
    [`${'1,'.repeat(600)}1 * * * *`, /longer than 1000/],
  ])('refuses %#', (cron, message) => {
    expect(() => nextRuns(cron)).toThrow(
      expect.objectContaining({ code: 'SKUA_INVALID_CRON', message: expect.stringMatching(message) }),
    );
  });

  it.each([[{ timezone: 'Oslo' }], [{ count: 0 }], [{ from: 'today' }], [{ tz: 'UTC' }]])(
    'refuses the options %o',
    (options) => {
      expect(() => nextRuns('@daily', options)).toThrow(Object.keys(options)[0]);
    },
  );

  it.each(['BST', 'ist', 'CST', 'AST', 'CEST'])('does not guess where %s is', (timezone) => {
    expect(() => nextRuns('@daily', { timezone })).toThrow('an IANA time zone');
  });

  it.each([
    ['utc', '09'],
    ['GMT', '09'],
    ['CET', '07'],
    ['europe/london', '08'],
  ])('takes the time zone %s', (timezone, hour) => {
    const runs = nextRuns('0 9 * * *', { timezone, from: Date.UTC(2026, 6), count: 1 });
    expect(runs).toEqual([new Date(`2026-07-01T${hour}:00Z`)]);
  });
});

describe('daylight saving in New York', () => {
  const local = (cron, count, from) => runs(cron, count, from, 'America/New_York');

  it('runs a daily time that is skipped when the gap ends', () => {
    expect(local('30 2 * * *', 3, '2026-03-07T00:00Z')).toEqual(['03-07T07:30:00', '03-08T07:00:00', '03-09T06:30:00']);
    expect(local('30 2,14 * * *', 2, '2026-03-08T00:00Z')).toEqual(['03-08T07:00:00', '03-08T18:30:00']);
  });

  it('runs a daily time that is repeated once', () => {
    expect(local('30 1 * * *', 3, '2026-10-31T00:00Z')).toEqual(['10-31T05:30:00', '11-01T05:30:00', '11-02T06:30:00']);
    expect(local('30 1 * * *', 1, '2026-11-01T06:10Z')).toEqual(['11-02T06:30:00']);
  });

  it.each(['2026-03-08T05:00Z', '2026-11-01T04:00Z'])('keeps a frequent schedule even from %s', (from) => {
    const times = nextRuns('*/15 * * * *', { timezone: 'America/New_York', from: new Date(from), count: 20 }).map(
      Number,
    );
    expect(times).toEqual(times.map((_, index) => Date.parse(from) + (index + 1) * 900_000));
  });
});

describe('a gap that ends on another date', () => {
  it.each([
    ['30 23 * * *', 'America/Nuuk', '2027-03-27T12:00Z', ['03-28T01:00:00', '03-29T00:30:00']],
    ['0,30 23 * * sat', 'America/Nuuk', '2027-03-22T00:00Z', ['03-28T01:00:00', '04-04T00:00:00']],
    ['30 23 27 3 *', 'America/Nuuk', '2026-07-01T00:00Z', ['03-28T01:00:00', '03-28T00:30:00']],
    ['0 0,23 * * *', 'America/Nuuk', '2027-03-27T12:00Z', ['03-28T01:00:00', '03-29T00:00:00']],
    ['0 12 * * *', 'Pacific/Apia', '2011-12-30T00:00Z', ['12-30T10:00:00', '12-30T22:00:00']],
  ])('fires %s in %s once, at its end', (cron, timezone, from, expected) => {
    expect(runs(cron, 2, from, timezone)).toEqual(expected);
  });
});

describe('a clock that is set back', () => {
  const [MINUTE, DAY] = [60_000, 86_400_000];
  const everyMinute = (after) => (Math.floor(after / MINUTE) + 1) * MINUTE;
  const follow = (schedule, now) => ({ ...schedule, ...followClock(schedule, everyMinute, now) });
  const aDayOn = { createdAt: 0, lastRunAt: DAY, movedAt: DAY, nextRunAt: DAY + MINUTE };

  it('is waited for if it went back by less than a minute', () => {
    expect(follow(aDayOn, DAY - 59_000)).toEqual(aDayOn);
  });

  it('is followed, past a time that it has just fired', () => {
    expect(follow(aDayOn, 1000).nextRunAt).toBe(MINUTE);
    expect(follow({ ...aDayOn, movedAt: undefined }, 1000).nextRunAt).toBe(MINUTE);
    expect(follow({ ...aDayOn, lastRunAt: MINUTE }, 1000).nextRunAt).toBe(2 * MINUTE);
  });

  it('leaves nothing to make up for if it leaps forward again', () => {
    expect(follow(follow(aDayOn, 1000), DAY + 2000).nextRunAt).toBe(DAY + MINUTE);
  });

  it('loses no time when it reaches its old reading in the ordinary way', () => {
    const caughtUp = { ...follow(aDayOn, 1000), nextRunAt: DAY, movedAt: DAY - MINUTE };
    expect(follow(caughtUp, DAY + 5)).toEqual({ ...caughtUp, beforeSetBack: undefined });
  });
});

describe('a due schedule', () => {
  const everyHour = (after) => (Math.floor(after / 3_600_000) + 1) * 3_600_000;
  const decide = (policy, now, moment = {}) =>
    decideFiring({ missed: 'once', overlap: 'skip', lateRuns: 0, ...policy }, 0, everyHour, {
      now,
      openedAt: -1,
      busy: false,
      ...moment,
    });

  it('takes a time for missed when the machine slept through it', () => {
    expect([decide({ missed: 'skip' }, 59_000).fire, decide({ missed: 'skip' }, 61_000).fire]).toEqual([0, undefined]);
    expect(decide({ missed: 'skip' }, 7_200_500)).toMatchObject({ fire: 7_200_000, nextRunAt: 10_800_000 });
  });

  it('does not drop a time for overlapping the run that made up for the one before', () => {
    expect(decide({ missed: 'all', lateRuns: 1 }, 500, { busy: true })).toBeUndefined();
    expect(decide({ missed: 'all' }, 500, { busy: true })).toEqual({ nextRunAt: 3_600_000, lateRuns: 0 });
  });

  it('makes up for at most 1,000 times in a row', () => {
    expect(decide({ missed: 'all', lateRuns: 998 }, 36_000_001)).toEqual({
      fire: 0,
      nextRunAt: 3_600_000,
      lateRuns: 999,
    });
    expect(decide({ missed: 'all', lateRuns: 999 }, 36_000_001)).toEqual({
      fire: 0,
      nextRunAt: 39_600_000,
      lateRuns: 0,
    });
  });
});

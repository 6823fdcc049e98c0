import { describe, expect, it } from 'vitest';
import { RetryBudget } from '../../retry/budget.js';
import { DEFAULT_POLICY } from '../../retry/policy.js';
import { readAttemptState } from '../records.js';
import { bookLostClaims } from './attempts.js';
import { Search } from './search.js';
import { Verdicts } from './verdicts.js';

const parts = { engine: { now: () => 0, emit() {} }, budget: new RetryBudget(false, 0) };

/** Takes jobs that are all claimed at once through one process after another, which each culprit kills as it starts. */
function livesOf(count, culprits, maxAttempts) {
  const jobs = Array.from({ length: count }, (_, id) => ({ id, name: 'job', lost: 0, createdAt: 0, rounds: [] }));
  const open = new Set(jobs);
  const dead = [];
  let deaths = 0;
  let rounds = 0;
  const survives = (members, round) => {
    for (const { job, verdicts } of members) {
      if (round > 0 || verdicts.atMostOnce) job.attemptState = verdicts.mark(round);
      job.rounds.push(round);
    }
    if (members.some(({ job }) => culprits.includes(job.id))) return false;
    for (const { job } of members) open.delete(job);
    rounds++;
    return true;
  };
  while (open.size > 0) {
    const claimed = [...open].flatMap((job) => {
      const verdicts = new Verdicts(parts, job, {}, { ...DEFAULT_POLICY, maxAttempts });
      if (!verdicts.refusal()) return [{ job, verdicts, cohort: verdicts.cohort, isUrgent: false }];
      dead.push(job.id);
      open.delete(job);
      return [];
    });
    const search = new Search();
    search.add(
      claimed.filter(({ verdicts }) => verdicts.isSuspect),
      count,
    );
    let alive = search.hasSuspects || survives(claimed, 0);
    while (alive && search.hasSuspects) {
      const members = search.nextRound();
      alive = survives(members, members.length);
    }
    if (!alive) deaths++;
    for (const job of open) job.lost++;
  }
  return { jobs, dead, deaths, rounds };
}

describe('blame for a dead process', () => {
  it.each([
    [1, [0]],
    [2, [0, 1]],
    [3, [0, 0, 1]],
    [5, [0, 0, 1, 1, 1]],
  ])('gives a poison job exactly %i attempts, the last of several alone', (maxAttempts, rounds) => {
    expect(livesOf(1, [0], maxAttempts).jobs[0].rounds).toEqual(rounds);
  });

  it.each([1, 3])('charges nothing to a job of %i attempts that was only ever claimed', (maxAttempts) => {
    const attemptState = readAttemptState(undefined);
    bookLostClaims(attemptState, 50, { maxAttempts }, 0);
    expect(attemptState.charged).toBe(0);
  });

  it('falls on the culprit wherever it stands, after a few deaths and rounds', () => {
    for (let culprit = 0; culprit < 40; culprit++) {
      const { jobs, dead, deaths, rounds } = livesOf(40, [culprit], 3);
      expect([dead, jobs[culprit].rounds.at(-1)]).toEqual([[culprit], 1]);
      expect(deaths).toBeLessThanOrEqual(7);
      expect(rounds).toBeLessThanOrEqual(12);
    }
  });

  it('falls on each of several culprits, and on nobody else', () => {
    expect(livesOf(100, [3, 4, 50, 99], 3).dead).toEqual([3, 4, 50, 99]);
  });
});

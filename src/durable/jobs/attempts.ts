/**
 * Keeps account of a run's attempts, and of who is charged for a death. A process, or a thread with several tasks in
 * flight, takes all its work with it, so such a death only makes suspects. A suspect that survives an attempt is
 * cleared. One that dies alone is charged with that death and with those that it was suspected of.
 */
import { describeError, type FailedAttempt, SkuaError } from '../../api/errors.js';
import { type Policy, policyOf } from '../../retry/policy.js';
import { type AttemptState, readValueOrError, type Settings } from '../records.js';
import type { Run } from '../store/contract.js';
import type { DurableDeadLetter } from '../types.js';

/** One death is usually a deploy or an operator, and no reason to give up running in parallel. */
const DEATHS_BEFORE_SEARCH = 2;
const KEPT_FAILURES = 20;
/** A step may be too dangerous to repeat; giving up on its undoing is more so. */
const LEAST_COMPENSATION_ATTEMPTS = 3;

/** A run's own settings, with the pool's for the rest. */
export function policyOfRun(own: Settings, pool: Policy): Policy {
  const policy = policyOf(pool, own);
  if (!own.compensation) return policy;
  return { ...policy, maxAttempts: Math.max(policy.maxAttempts, LEAST_COMPENSATION_ATTEMPTS), retryOnError: true };
}

export function charge(state: AttemptState, failure: FailedAttempt, at: number): void {
  state.charged++;
  state.failures = [...state.failures, failure].slice(-KEPT_FAILURES);
  state.failedAt = [...(state.failedAt ?? []), at].slice(-KEPT_FAILURES);
}

/** Books a death that was certainly this run's, or that it may not outlive in any case. */
export function convict(state: AttemptState, failure: FailedAttempt, at: number): void {
  for (; state.suspected > 0; state.suspected--) charge(state, failure, at);
  charge(state, failure, at);
}

export function suspect(state: AttemptState, deaths: number): void {
  state.suspected = Math.min(state.suspected + deaths, DEATHS_BEFORE_SEARCH);
}

export function acquit(state: AttemptState): void {
  state.suspected = 0;
  state.cohort = undefined;
}

export function processDeath(): FailedAttempt {
  return {
    reason: 'crash',
    cause: new SkuaError('SKUA_WORKER_EXIT', 'The process that ran the task ended or lost its lease.'),
  };
}

/** Books the claims that were lost since the state was written, and says whether one of them was charged. */
export function bookLostClaims(state: AttemptState, lost: number, { maxAttempts }: Policy, at: number): boolean {
  let deaths = lost - state.lost;
  state.lost = lost;
  const charged = deaths > 0 && state.marked;
  if (charged) {
    convict(state, processDeath(), at);
    state.guilty = maxAttempts > 1;
    state.starts++;
    deaths--;
  }
  // What runs alone or at most once is marked before it starts, so without a mark it had not started.
  if (maxAttempts > 1 && !state.guilty) {
    suspect(state, deaths);
    state.starts += deaths;
  }
  state.marked = false;
  return charged;
}

/** A run joins the search for a culprit after its second death, or sooner if the next one would be its last. */
export function isSuspect({ guilty, suspected, charged }: AttemptState, { maxAttempts }: Policy): boolean {
  return guilty || (suspected > 0 && suspected >= Math.min(DEATHS_BEFORE_SEARCH, maxAttempts - charged - 1));
}

export function deadLetterError(task: string, { charged, failures }: AttemptState): SkuaError {
  const cause = failures.at(-1)?.cause;
  const count = charged === 1 ? 'its one attempt' : `${charged} attempts`;
  return new SkuaError('SKUA_DEAD_LETTER', `Task "${task}" failed after ${count}: ${describeError(cause)}`, {
    cause,
    attempts: failures,
  });
}

export function letterOf(
  run: Pick<Run, 'id' | 'name' | 'key' | 'input' | 'parent'>,
  state: AttemptState,
  at: number,
): DurableDeadLetter {
  return {
    id: run.id,
    task: run.name,
    key: run.key,
    input: readValueOrError(run.input),
    attempts: state.failures,
    at,
    instanceId: run.parent?.id,
  };
}

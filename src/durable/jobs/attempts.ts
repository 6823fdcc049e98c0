// Who is charged for a death. A process, or a thread with several tasks in flight, takes all its work with it, so such a
// death only makes suspects. A suspect runs alone: if it survives it is cleared, and if it dies it is charged with that
// death and those it was suspected of.

import { describeError, type FailedAttempt, SkuaError } from '../../api/errors.js';
import type { Backoff } from '../../api/pool-types.js';
import type { PoolSettings } from '../../pool/extension.js';
import { MAX_DURATION_MS } from '../limits.js';
import { type AttemptState, readValueOrError, type Settings } from '../records.js';
import type { Run } from '../store/contract.js';
import type { DurableDeadLetter } from '../types.js';

/** One death is usually a deploy or an operator, and no reason to give up running in parallel. */
const DEATHS_BEFORE_ALONE = 2;
const KEPT_FAILURES = 20;
/** A step may be too dangerous to repeat; giving up on its undoing is more so. */
const LEAST_COMPENSATION_ATTEMPTS = 3;

/** A run's own settings, with the pool's for the rest. */
export interface Policy {
  maxAttempts: number;
  retryOnError: PoolSettings['retryOnError'];
  backoff: Required<Backoff>;
}

export function policyOf(own: Settings, pool: PoolSettings): Policy {
  const maxAttempts = own.maxAttempts ?? pool.maxAttempts;
  return {
    maxAttempts: own.compensation ? Math.max(maxAttempts, LEAST_COMPENSATION_ATTEMPTS) : maxAttempts,
    retryOnError: own.compensation ?? own.retryOnError ?? pool.retryOnError,
    backoff: own.backoff ? { ...pool.backoff, ...own.backoff } : pool.backoff,
  };
}

export function charge(ledger: AttemptState, failure: FailedAttempt): void {
  ledger.charged++;
  ledger.failures = [...ledger.failures, failure].slice(-KEPT_FAILURES);
}

/** Books a death that was certainly this run's, or that it may not outlive in any case. */
export function convict(ledger: AttemptState, failure: FailedAttempt): void {
  for (; ledger.suspected > 0; ledger.suspected--) charge(ledger, failure);
  charge(ledger, failure);
}

export function suspect(ledger: AttemptState, deaths: number): void {
  ledger.suspected = Math.min(ledger.suspected + deaths, DEATHS_BEFORE_ALONE);
}

export function processDeath(): FailedAttempt {
  return {
    reason: 'crash',
    cause: new SkuaError('SKUA_WORKER_EXIT', 'The process that ran the task ended or lost its lease.'),
  };
}

/** Books the claims that were lost since the ledger was written, and says whether one of them was charged. */
export function bookLostClaims(ledger: AttemptState, lost: number, { maxAttempts }: Policy): boolean {
  let deaths = lost - ledger.lost;
  ledger.lost = lost;
  const charged = deaths > 0 && ledger.marked;
  if (charged) {
    convict(ledger, processDeath());
    ledger.guilty = maxAttempts > 1;
    ledger.starts++;
    deaths--;
  }
  // What runs alone or at most once is marked before it starts, so without a mark it had not started.
  if (maxAttempts > 1 && !ledger.guilty) {
    suspect(ledger, deaths);
    ledger.starts += deaths;
  }
  ledger.marked = false;
  return charged;
}

/** A suspect runs alone after its second death, or sooner if the next one would be its last. */
export function mustRunAlone({ guilty, suspected, charged }: AttemptState, { maxAttempts }: Policy): boolean {
  return guilty || (suspected > 0 && suspected >= Math.min(DEATHS_BEFORE_ALONE, maxAttempts - charged - 1));
}

export function backoffMs({ initialMs, factor, maxMs, jitter }: Policy['backoff'], retry: number): number {
  const ceiling = initialMs === 0 ? 0 : Math.min(initialMs * factor ** (retry - 1), maxMs, MAX_DURATION_MS);
  return jitter === 'full' ? Math.random() * ceiling : ceiling;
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
  run: Pick<Run, 'id' | 'name' | 'input' | 'parent'>,
  ledger: AttemptState,
  at: number,
): DurableDeadLetter {
  return {
    id: run.id,
    task: run.name,
    input: readValueOrError(run.input),
    attempts: ledger.failures,
    at,
    instanceId: run.parent?.id,
  };
}

/** Decides what is stored about one claim of a job or a step: its result, a retry, a dead letter, or nothing new. */
import { type FailedAttempt, SkuaError } from '../../api/errors.js';
import { retryAfterMsOf } from '../../api/retry-after.js';
import { serializeFailure } from '../../codec/index.js';
import { isLoss, retryDelayMs } from '../../retry/backoff.js';
import type { RetryBudget } from '../../retry/budget.js';
import type { Policy } from '../../retry/policy.js';
import { cohortAfterDeath } from '../../retry/suspicion.js';
import type { Engine } from '../engine/engine.js';
import {
  type AttemptState,
  COUNTERS,
  countersOfEnd,
  readAttemptState,
  type Settings,
  storeError,
  storeResult,
} from '../records.js';
import type { Ack, Claim } from '../store/contract.js';
import {
  acquit,
  bookLostClaims,
  charge,
  convict,
  deadLetterError,
  isSuspect,
  letterOf,
  processDeath,
  suspect,
} from './attempts.js';

/** How a claim ends: what to write, and what to announce once that is accepted. */
export interface Conclusion extends Pick<Ack, 'next' | 'attemptState' | 'count' | 'progress'> {
  announce?(): void;
}

interface Parts {
  engine: Pick<Engine, 'now' | 'emit' | 'events' | 'finished' | 'report'>;
  budget: RetryBudget;
}

export function failedConclusion(engine: Parts['engine'], claim: Claim, error: unknown, dead: boolean): Conclusion {
  return {
    next: { to: 'finish', state: 'failed', outcome: storeError(error), dead },
    count: [COUNTERS.ended('failed', claim.kind, claim.name), ...(dead ? [COUNTERS.deadLettered] : [])],
    announce: () => engine.finished(claim, 'failed'),
  };
}

/** A `round` is how many suspects were started together, this one included, or 0 outside the search for a culprit. */
export class Verdicts {
  readonly isSuspect: boolean;
  readonly atMostOnce: boolean;
  readonly #parts: Parts;
  readonly #claim: Claim;
  readonly #settings: Settings;
  readonly #policy: Policy;
  readonly #state: AttemptState;
  readonly #redelivered: boolean;

  constructor(parts: Parts, claim: Claim, settings: Settings, policy: Policy) {
    this.#parts = parts;
    this.#claim = claim;
    this.#settings = settings;
    this.#policy = policy;
    this.#state = readAttemptState(claim.attemptState);
    const wasLost = claim.lost > this.#state.lost;
    const charged = wasLost && bookLostClaims(this.#state, claim.lost, policy, parts.engine.now());
    this.isSuspect = isSuspect(this.#state, policy);
    this.atMostOnce = policy.maxAttempts === 1;
    this.#redelivered = wasLost && !this.#exhausted;
    if (this.#redelivered) this.#announceRedelivery(processDeath(), charged, 0);
  }

  /** The most suspects that this one may run among, once a death has narrowed that down. */
  get cohort(): number | undefined {
    return this.#state.guilty ? 1 : this.#state.cohort;
  }

  get deadlineAt(): number {
    const { deadlineMs = Number.POSITIVE_INFINITY, deadlineAt = Number.POSITIVE_INFINITY } = this.#settings;
    return Math.min((this.#state.revivedAt ?? this.#claim.createdAt) + deadlineMs, deadlineAt);
  }

  /** The conclusion, if no attempt is to be made. */
  refusal(): Conclusion | undefined {
    if (this.#exhausted) return this.#deadLetter();
    const { deadlineAt } = this;
    if (deadlineAt === Number.POSITIVE_INFINITY || deadlineAt > this.#parts.engine.now()) return undefined;
    const message = `Task "${this.#claim.name}" passed its deadline before it could start.`;
    return this.failed(new SkuaError('SKUA_DEADLINE', message));
  }

  /** The attempt state to store before an attempt, for the next claim to read if this process dies. */
  mark(round: number): Uint8Array {
    const note = round > 1 ? { cohort: cohortAfterDeath(round) } : { marked: true };
    return serializeFailure({ ...this.#state, ...note });
  }

  /** Counts an attempt as started, and gives its number. */
  start(): number {
    if (this.#state.starts === 0) this.#parts.budget.earn();
    return ++this.#state.starts;
  }

  /** No attempt was made, and nothing was marked. */
  unstarted(): Conclusion {
    const untouched = this.#claim.attemptState === undefined && this.#claim.lost === 0;
    return untouched ? { next: { to: 'requeue' } } : this.requeued();
  }

  requeued(at?: number): Conclusion {
    return { next: { to: 'requeue', at }, attemptState: this.#attemptStateForNextMessage() };
  }

  /** The attempt was counted, but no worker got it. */
  postponed(at?: number): Conclusion {
    this.#state.starts--;
    return this.requeued(at);
  }

  /** The app or the pool closed under the attempt, through no fault of the task. */
  interrupted(): Conclusion {
    if (!this.atMostOnce) return this.requeued();
    const message = 'The app or its pool closed during the one attempt that the task may have.';
    charge(this.#state, { reason: 'crash', cause: new SkuaError('SKUA_CLOSED', message) }, this.#parts.engine.now());
    return this.#deadLetter();
  }

  returned(value: unknown): Conclusion {
    let outcome: Uint8Array | undefined;
    try {
      outcome = storeResult(value);
    } catch (error) {
      return this.failed(error);
    }
    return {
      next: { to: 'finish', state: 'completed', outcome },
      attemptState: this.#claim.lost > 0 ? this.#attemptStateForNextMessage() : undefined,
      count: this.#withRedelivery(countersOfEnd('completed', this.#claim, this.#settings)),
      announce: () => this.#parts.engine.finished(this.#claim, 'completed'),
    };
  }

  /** The attempt's thread died. With `sharesThread`, another task on that thread may have been the cause. */
  crashed(failure: FailedAttempt, round: number, sharesThread: boolean): Conclusion {
    const state = this.#state;
    if (sharesThread && round !== 1 && !this.atMostOnce) {
      suspect(state, 1);
      if (round > 1) state.cohort = cohortAfterDeath(round);
      return this.#retry(failure, false, 0);
    }
    convict(state, failure, this.#parts.engine.now());
    state.guilty ||= round === 1;
    return this.#retryOrGiveUp(failure);
  }

  /** The attempt threw, timed out or lost its lease, and its thread lived. */
  survived(failure: FailedAttempt, round: number): Conclusion {
    if (round > 0) acquit(this.#state);
    if (!isLoss(failure) && !this.#retries(failure.cause)) return this.failed(failure.cause);
    charge(this.#state, failure, this.#parts.engine.now());
    return this.#retryOrGiveUp(failure);
  }

  /** An ordinary step is never listed as a dead letter: its workflow gets the error and decides. */
  failed(error: unknown, listed = false): Conclusion {
    const dead = listed || this.#settings.compensation === true;
    const { next, count = [], announce } = failedConclusion(this.#parts.engine, this.#claim, error, dead);
    return {
      next,
      attemptState: this.#attemptStateForNextMessage(),
      count: this.#withRedelivery(count),
      announce: () => {
        if (dead) this.#announceDeadLetter();
        announce?.();
      },
    };
  }

  get #exhausted(): boolean {
    return this.#state.charged >= this.#policy.maxAttempts;
  }

  #retries(error: unknown): boolean {
    const { retryOnError } = this.#policy;
    if (retryAfterMsOf(error) !== undefined) return true;
    if (typeof retryOnError === 'boolean') return retryOnError;
    try {
      return Boolean(retryOnError(error));
    } catch (mistake) {
      this.#parts.engine.report(mistake);
      return false;
    }
  }

  #retryOrGiveUp(failure: FailedAttempt): Conclusion {
    if (this.#exhausted) return this.#deadLetter();
    const { engine, budget } = this.#parts;
    const backoffMs = retryDelayMs(this.#policy.backoff, this.#state.failures, this.#state.charged);
    const budgetMs = isLoss(failure) ? 0 : budget.reserve(engine.now());
    return this.#retry(failure, true, Math.ceil(Math.max(backoffMs, budgetMs)));
  }

  #retry(failure: FailedAttempt, charged: boolean, delayMs: number): Conclusion {
    const at = delayMs > 0 ? Math.ceil(Math.min(this.#parts.engine.now() + delayMs, this.deadlineAt)) : undefined;
    return {
      ...this.requeued(at),
      count: this.#withRedelivery([COUNTERS.redelivered]),
      announce: () => this.#announceRedelivery(failure, charged, delayMs),
    };
  }

  #deadLetter(): Conclusion {
    return this.failed(deadLetterError(this.#claim.name, this.#state), this.#claim.kind === 'job');
  }

  #withRedelivery(counters: readonly string[]): readonly string[] {
    return this.#redelivered ? [...counters, COUNTERS.redelivered] : counters;
  }

  #attemptStateForNextMessage(): Uint8Array {
    return serializeFailure({ ...this.#state, lost: 0 });
  }

  #announceRedelivery(failure: FailedAttempt, charged: boolean, delayMs: number): void {
    const { id, name: task } = this.#claim;
    this.#parts.engine.emit('redelivery', { ...failure, id, task, attempt: this.#state.starts, charged, delayMs });
  }

  #announceDeadLetter(): void {
    const { engine } = this.#parts;
    if (engine.events.listenerCount('deadLetter') === 0) return;
    engine.emit('deadLetter', letterOf(this.#claim, this.#state, engine.now()));
  }
}

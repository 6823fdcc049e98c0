/** Takes one claim of a job or a step through its attempt on the pool, and decides what is stored about it. */
import { type FailedAttempt, SkuaError } from '../../api/errors.js';
import { serializeFailure } from '../../codec/index.js';
import type { ItemHandle, PoolExtension } from '../../pool/extension.js';
import type { Engine } from '../engine/engine.js';
import { hasCode } from '../engine/gateway.js';
import type { Holder } from '../engine/leases.js';
import {
  type AttemptState,
  COUNTERS,
  countersOfEnd,
  readAttemptState,
  readSettings,
  readValue,
  type Settings,
  storeError,
  storeResult,
} from '../records.js';
import type { Ack, Claim, FinalState } from '../store/contract.js';
import { stepKey } from '../workflows/log.js';
import {
  backoffMs,
  bookLostClaims,
  charge,
  convict,
  deadLetterError,
  letterOf,
  mustRunAlone,
  type Policy,
  policyOf,
  processDeath,
  suspect,
} from './attempts.js';
import type { RetryBudget } from './retry-budget.js';

/** How a claim ends: what to write, and what to announce once that is accepted. */
export interface Conclusion extends Pick<Ack, 'next' | 'ledger' | 'count'> {
  announce?(): void;
}

/** What the deliveries of one runner share. */
export interface DeliveryParts {
  engine: Engine;
  pool: PoolExtension;
  budget: RetryBudget;
}

const NO_ROOM_PAUSE_MS = 100;

export function failedConclusion(engine: Engine, claim: Claim, error: unknown, dead: boolean): Conclusion {
  return {
    next: { to: 'finish', state: 'failed', outcome: storeError(error), dead },
    count: [COUNTERS.ended('failed', claim.kind, claim.name), ...(dead ? [COUNTERS.deadLettered] : [])],
    announce: () => engine.finished(claim, 'failed'),
  };
}

/** One claim of a job or a step, which is at most one attempt on the pool. The store counts attempts; the pool never retries. */
export class Delivery implements Holder {
  readonly claim: Claim;
  readonly alone: boolean;
  readonly atMostOnce: boolean;
  cancellable = true;
  readonly #parts: DeliveryParts;
  readonly #settings: Settings;
  readonly #policy: Policy;
  readonly #ledger: AttemptState;
  readonly #redelivered: boolean;
  #item: ItemHandle | undefined;
  #stopped = false;
  /** Whether the pool rejected the item at once. A task can throw the same errors, but only later. */
  #turnedAway = false;

  constructor(parts: DeliveryParts, claim: Claim) {
    this.claim = claim;
    this.#parts = parts;
    this.#settings = readSettings(claim.options);
    this.#policy = policyOf(this.#settings, parts.pool.settings);
    this.#ledger = readAttemptState(claim.ledger);
    const lostBefore = this.#ledger.lost;
    const charged = bookLostClaims(this.#ledger, claim.lost, this.#policy);
    this.alone = mustRunAlone(this.#ledger, this.#policy);
    this.atMostOnce = this.#policy.maxAttempts === 1;
    this.#redelivered = claim.lost > lostBefore && !this.#exhausted;
    if (this.#redelivered) this.#announceRedelivery(processDeath(), charged, 0);
  }

  /** Stops the attempt, or keeps it from starting. */
  lose(): void {
    this.#stopped = true;
    if (this.#item !== undefined) this.#parts.pool.cancel(this.#item);
  }

  /** The conclusion, if no attempt is to be made. */
  refusal(): Conclusion | undefined {
    if (this.#exhausted) return this.#deadLetter();
    if (this.#deadlineAt > this.#parts.engine.now()) return undefined;
    return this.#fail(
      new SkuaError('SKUA_DEADLINE', `Task "${this.claim.name}" passed its deadline before it could start.`),
    );
  }

  /** Gives back a claim whose attempt has not started. */
  release(): Conclusion {
    const untouched = this.claim.ledger === undefined && this.claim.lost === 0;
    return { next: { to: 'requeue' }, ledger: untouched ? undefined : this.#ledgerForNextMessage() };
  }

  /** Makes the attempt. `sharesThread`: other tasks may be in flight on its thread. Never rejects. */
  async attempt(sharesThread: boolean, poolHasClosed: () => Promise<boolean>): Promise<Conclusion> {
    if (this.alone || this.atMostOnce) {
      const { id, token } = this.claim;
      const ledger = serializeFailure({ ...this.#ledger, marked: true });
      if (!(await this.#parts.engine.ack({ id, token, next: { to: 'hold' }, ledger }))) this.#stopped = true;
      if (this.#stopped) return { next: { to: 'requeue' }, ledger: this.#ledgerForNextMessage() };
    }
    if (this.#stopped) return this.release();
    let result: unknown;
    try {
      result = await this.#dispatch();
    } catch (error) {
      const closed = hasCode(error, 'SKUA_CLOSED') && (await poolHasClosed());
      if ((closed || hasCode(error, 'SKUA_QUEUE_FULL')) && this.#turnedAway) return this.#postpone();
      return closed || this.#stopped ? this.#interrupted() : this.#judge(error, sharesThread && !this.alone);
    } finally {
      this.#item = undefined;
    }
    try {
      return this.#finish('completed', storeResult(result));
    } catch (error) {
      return this.#fail(error);
    }
  }

  get #exhausted(): boolean {
    return this.#ledger.charged >= this.#policy.maxAttempts;
  }

  get #deadlineAt(): number {
    const { deadlineMs = Number.POSITIVE_INFINITY, deadlineAt = Number.POSITIVE_INFINITY } = this.#settings;
    return Math.min((this.#ledger.revivedAt ?? this.claim.createdAt) + deadlineMs, deadlineAt);
  }

  #dispatch(): Promise<unknown> {
    const { engine, budget } = this.#parts;
    const { id, kind, name, createdAt } = this.claim;
    const { carrier } = this.#settings;
    const attempt = ++this.#ledger.starts;
    if (attempt === 1) budget.earn();
    let run = () => new Promise((resolve, reject) => this.#submit(attempt, resolve, reject));
    for (const observer of engine.observers) {
      const inner = run;
      const dispatch = {
        id,
        kind: kind as 'job' | 'step',
        task: name,
        attempt,
        waitedMs: engine.now() - createdAt,
        carrier,
      };
      run = () => observer.dispatch?.(dispatch, inner) ?? inner();
    }
    return run();
  }

  #submit(attempt: number, resolve: (result: unknown) => void, reject: (error: unknown) => void): void {
    const { engine, pool } = this.#parts;
    const { id, name, key, parent, input } = this.claim;
    const { leaseMs, timeoutMs, priority, group, affinity } = this.#settings;
    const deadlineMs = Number.isFinite(this.#deadlineAt) ? Math.max(1, this.#deadlineAt - engine.now()) : undefined;
    const options = { maxAttempts: 1, retryOnError: false, leaseMs, timeoutMs, deadlineMs, priority, group, affinity };
    const taskKey = parent ? stepKey(parent) : (key ?? id);
    const placement = { key: taskKey, attempt, unlisted: true, watched: true };
    this.#turnedAway = true;
    this.#item = pool.submit(name, readValue(input), options, placement, resolve, reject);
    this.#turnedAway = false;
    // A listener of the pool's may have stopped it before there was an item to cancel.
    if (this.#stopped) pool.cancel(this.#item);
  }

  /** The pool had no room, or had closed: there was no attempt. */
  #postpone(): Conclusion {
    this.#ledger.starts--;
    return {
      next: { to: 'requeue', at: this.#parts.engine.now() + NO_ROOM_PAUSE_MS },
      ledger: this.#ledgerForNextMessage(),
    };
  }

  /** The app or the pool closed under the attempt, through no fault of the task. */
  #interrupted(): Conclusion {
    if (!this.atMostOnce) return { next: { to: 'requeue' }, ledger: this.#ledgerForNextMessage() };
    const cause = new SkuaError(
      'SKUA_CLOSED',
      'The app or its pool closed during the one attempt that the task may have.',
    );
    charge(this.#ledger, { reason: 'crash', cause });
    return this.#deadLetter();
  }

  #judge(error: unknown, inCompany: boolean): Conclusion {
    const ledger = this.#ledger;
    const lost = hasCode(error, 'SKUA_DEAD_LETTER') ? error.attempts?.at(-1) : undefined;
    if (lost?.reason === 'crash') {
      if (inCompany && !this.atMostOnce) {
        suspect(ledger, 1);
        return this.#retry(lost, false, 0);
      }
      convict(ledger, lost);
      ledger.guilty ||= this.alone;
      return this.#retryOrGiveUp(lost);
    }
    if (this.alone) ledger.suspected = 0;
    const expired = hasCode(error, 'SKUA_DEADLINE') && Number.isFinite(this.#deadlineAt);
    if (expired || (lost?.reason !== 'lease' && !this.#retries(error))) return this.#fail(error);
    const reason = hasCode(error, 'SKUA_TIMEOUT') ? 'timeout' : 'error';
    const failure: FailedAttempt = lost?.reason === 'lease' ? lost : { reason, cause: error };
    charge(ledger, failure);
    return this.#retryOrGiveUp(failure);
  }

  #retries(error: unknown): boolean {
    const { retryOnError } = this.#policy;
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
    const { charged } = this.#ledger;
    if (failure.reason === 'crash' && charged === 1) return this.#retry(failure, true, 0);
    const budgetMs = failure.reason === 'error' || failure.reason === 'timeout' ? budget.spend(engine.now()) : 0;
    return this.#retry(failure, true, Math.ceil(Math.max(backoffMs(this.#policy.backoff, charged), budgetMs)));
  }

  #retry(failure: FailedAttempt, charged: boolean, delayMs: number): Conclusion {
    const at = delayMs > 0 ? Math.ceil(Math.min(this.#parts.engine.now() + delayMs, this.#deadlineAt)) : undefined;
    return {
      next: { to: 'requeue', at },
      ledger: this.#ledgerForNextMessage(),
      count: this.#withRedelivery([COUNTERS.redelivered]),
      announce: () => this.#announceRedelivery(failure, charged, delayMs),
    };
  }

  #deadLetter(): Conclusion {
    return this.#fail(deadLetterError(this.claim.name, this.#ledger), this.claim.kind === 'job');
  }

  /** An ordinary step is never listed: its workflow gets the error and decides. */
  #fail(error: unknown, listed = false): Conclusion {
    const { engine } = this.#parts;
    const dead = listed || this.#settings.compensation === true;
    const conclusion = failedConclusion(engine, this.claim, error, dead);
    return {
      next: conclusion.next,
      ledger: this.#ledgerForNextMessage(),
      count: this.#withRedelivery([...(conclusion.count ?? [])]),
      announce: () => {
        if (dead) this.#announceDeadLetter();
        conclusion.announce?.();
      },
    };
  }

  #finish(state: FinalState, outcome: Uint8Array | undefined): Conclusion {
    return {
      next: { to: 'finish', state, outcome },
      ledger: this.claim.lost > 0 ? this.#ledgerForNextMessage() : undefined,
      count: this.#withRedelivery(countersOfEnd(state, this.claim, this.#settings)),
      announce: () => this.#parts.engine.finished(this.claim, state),
    };
  }

  #withRedelivery(counters: string[]): string[] {
    return this.#redelivered ? [...counters, COUNTERS.redelivered] : counters;
  }

  #ledgerForNextMessage(): Uint8Array {
    return serializeFailure({ ...this.#ledger, lost: 0 });
  }

  #announceRedelivery(failure: FailedAttempt, charged: boolean, delayMs: number): void {
    const { id, name } = this.claim;
    this.#parts.engine.emit('redelivery', {
      ...failure,
      id,
      task: name,
      attempt: this.#ledger.starts,
      charged,
      delayMs,
    });
  }

  #announceDeadLetter(): void {
    const { engine } = this.#parts;
    if (engine.events.listenerCount('deadLetter') === 0) return;
    engine.emit('deadLetter', letterOf(this.claim, this.#ledger, engine.now()));
  }
}

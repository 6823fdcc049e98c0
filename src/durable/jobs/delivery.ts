/** Takes one claim of a job or a step through its one attempt on the pool. The store counts attempts, so the pool never retries. */
import type { ItemHandle, Outcome, PoolExtension } from '../../pool/extension.js';
import type { RetryBudget } from '../../retry/budget.js';
import { type Engine, RETRY_PAUSE_MS } from '../engine/engine.js';
import type { Holder } from '../engine/leases.js';
import { readSettings, readValue, type Settings } from '../records.js';
import type { Claim } from '../store/contract.js';
import { stepKey } from '../workflows/log.js';
import { policyOfRun } from './attempts.js';
import { ProgressWriter } from './progress.js';
import { type Conclusion, Verdicts } from './verdicts.js';

/** What the deliveries of one runner share. */
export interface DeliveryParts {
  engine: Engine;
  pool: PoolExtension;
  budget: RetryBudget;
  /** The pool takes no more work, for this reason. */
  poolClosed(error: unknown): void;
}

const NO_ROOM_PAUSE_MS = 100;
const WITHDRAWN = new Error('The attempt was taken back before it started.');

export class Delivery implements Holder {
  readonly claim: Claim;
  /** By the platform's monotonic clock. */
  readonly claimedAt: number;
  readonly settings: Settings;
  readonly verdicts: Verdicts;
  cancellable = true;
  readonly #parts: DeliveryParts;
  #item: ItemHandle | undefined;
  #progress: ProgressWriter | undefined;
  #stopped = false;

  /** Throws if the claim's options or attempt state cannot be read. */
  constructor(parts: DeliveryParts, claim: Claim, claimedAt: number) {
    this.claim = claim;
    this.claimedAt = claimedAt;
    this.#parts = parts;
    this.settings = readSettings(claim.options);
    this.verdicts = new Verdicts(parts, claim, this.settings, policyOfRun(this.settings, parts.pool.settings));
  }

  get isUrgent(): boolean {
    return this.settings.priority === 'high';
  }

  /** Whether the store has counted its claim as a start, against a rate. */
  get isPaced(): boolean {
    return this.claim.limit?.perSecond !== undefined;
  }

  /** Stops the attempt, or keeps it from starting. */
  lose(): void {
    this.#stopped = true;
    if (this.#item !== undefined) this.#parts.pool.cancel(this.#item);
  }

  /** Takes the attempt back if it still waits in the pool's queue. */
  withdraw(): void {
    if (this.#item !== undefined) this.#parts.pool.withdraw(this.#item, WITHDRAWN);
  }

  /** `round` is as for `Verdicts`. With `sharesThread`, other tasks may be in flight on its thread. Never rejects. */
  async attempt(round: number, sharesThread: boolean): Promise<Conclusion> {
    const { verdicts } = this;
    const refusal = verdicts.refusal();
    if (refusal) return refusal;
    if (round > 0 || verdicts.atMostOnce) {
      const { id, token } = this.claim;
      const holds = await this.#parts.engine.ack({
        id,
        token,
        next: { to: 'hold' },
        attemptState: verdicts.mark(round),
      });
      if (!holds || this.#stopped) return verdicts.requeued();
    }
    if (this.#stopped) return verdicts.unstarted();
    let outcome: Outcome;
    try {
      outcome = await new Promise<Outcome>((settle) => this.#dispatch(verdicts.start(), settle));
    } catch (error) {
      // Its input or its context cannot be read.
      return verdicts.failed(error);
    }
    this.#item = undefined;
    const conclusion = this.#conclude(outcome, round, sharesThread);
    if (this.#progress) conclusion.progress = await this.#progress.end();
    return conclusion;
  }

  #dispatch(attempt: number, settle: (outcome: Outcome) => void): void {
    const { engine } = this.#parts;
    const { id, kind, name: task, createdAt } = this.claim;
    let start = () => this.#start(attempt, settle);
    for (const observer of engine.observers) {
      if (!observer.dispatch) continue;
      const waitedMs = engine.now() - createdAt;
      const dispatch = { id, kind: kind as 'job' | 'step', task, attempt, waitedMs, carrier: this.settings.carrier };
      start = observer.dispatch.bind(observer, dispatch, start);
    }
    start();
  }

  #start(attempt: number, settle: (outcome: Outcome) => void): void {
    const { engine, pool } = this.#parts;
    const { id, name, key, parent, input } = this.claim;
    const { leaseMs, timeoutMs, priority, group, affinity, context } = this.settings;
    const { deadlineAt } = this.verdicts;
    const deadlineMs = Number.isFinite(deadlineAt) ? Math.max(1, deadlineAt - engine.now()) : undefined;
    const options = { maxAttempts: 1, retryOnError: false, leaseMs, timeoutMs, deadlineMs, priority, group, affinity };
    const placement = {
      key: parent ? stepKey(parent) : (key ?? id),
      attempt,
      unlisted: true,
      watched: true,
      captured: { context: readValue(context) },
      lenientProgress: true,
      onProgress: (value: unknown) => {
        this.#progress ??= new ProgressWriter(engine, this.claim);
        this.#progress.report(value);
      },
    };
    this.#item = pool.start(name, readValue(input), options, placement, settle);
    // A listener of the pool's may have stopped it before there was an item to cancel.
    if (this.#stopped) this.lose();
  }

  #conclude(outcome: Outcome, round: number, sharesThread: boolean): Conclusion {
    const { verdicts } = this;
    switch (outcome.kind) {
      case 'returned':
        return verdicts.returned(outcome.value);
      case 'threw':
        return verdicts.survived({ reason: 'error', cause: outcome.error }, round);
      case 'lost':
        return outcome.failure.reason === 'crash'
          ? verdicts.crashed(outcome.failure, round, sharesThread)
          : verdicts.survived(outcome.failure, round);
      case 'refused':
        return this.#refused(outcome);
    }
  }

  #refused({ reason, accepted, error }: Extract<Outcome, { kind: 'refused' }>): Conclusion {
    const { verdicts } = this;
    if (error === WITHDRAWN) return verdicts.postponed();
    if (reason === 'deadline' || reason === 'invalid') return verdicts.failed(error);
    if (reason === 'unavailable') {
      // The pool has no thread that loads, and keeps trying to start one.
      this.#parts.engine.report(error);
      return verdicts.postponed(this.#parts.engine.now() + RETRY_PAUSE_MS);
    }
    if (reason === 'closed') this.#parts.poolClosed(error);
    return accepted ? verdicts.interrupted() : verdicts.postponed(this.#parts.engine.now() + NO_ROOM_PAUSE_MS);
  }
}

import { describeError, type FailedAttempt, SkuaError } from '../../api/errors.js';
import { now } from '../../platform/clock.js';
import { FIRST_OWN_LANE, REDELIVERY_LANE } from '../../protocol/memory/layout.js';
import { ALONE } from '../../protocol/memory/slot.js';
import { backoffMs } from '../../retry/backoff.js';
import type { Policy } from '../../retry/policy.js';
import type { Coordinator } from '../coordinator.js';
import { shielded } from '../items/callbacks.js';
import { StoredInput } from '../items/inputs.js';
import { type Extras, type Item, SETTLED } from '../items/item.js';
import { RetryBudget } from './retry-budget.js';

/**
 * Whose fault a lost attempt was. `charged`: its own. `suspect`: perhaps a neighbour's on the same thread, so it runs
 * alone from now on. `bystander`: certainly not its own.
 */
export type Blame = 'charged' | 'suspect' | 'bystander';

/** Of an item that is retried without end, only the latest failures are kept. */
const MAX_FAILURES_KEPT = 1000;

/** As opposed to an error or a timeout, which are tried again only if `retryOnError` says so. */
const isLoss = ({ reason }: FailedAttempt): boolean => reason === 'crash' || reason === 'lease';

/** Decides what follows a failed attempt: the item's error, another delivery, or the dead letters. */
export class Recovery {
  readonly budget: RetryBudget;
  private readonly coordinator: Coordinator;

  constructor(coordinator: Coordinator) {
    this.coordinator = coordinator;
    this.budget = new RetryBudget(coordinator);
  }

  /** For an attempt that ended without an ack, a batch's during the call at `position`. */
  attemptLost(item: Item, position: number, failure: FailedAttempt, blame: Blame): void {
    const batch = item.extras?.batch;
    if (batch === undefined) this.attemptFailed(item, failure, blame);
    else if (item.slot !== SETTLED) batch.lost(item, position, failure, blame);
  }

  /** The item is in hand, with its input salvaged. */
  attemptFailed(item: Item, failure: FailedAttempt, blame: Blame): void {
    if (item.slot === SETTLED) return;
    const { coordinator } = this;
    const extras = coordinator.extrasOf(item);
    const { policy } = extras;
    // An at-most-once item may have started, whoever was to blame.
    const charged = blame === 'charged' || policy.maxAttempts === 1;
    const isError = charged && !isLoss(failure);
    if (isError && !this.retries(policy, failure.cause)) coordinator.fail(item, failure.cause);
    else if (coordinator.lifecycle.isStopped) coordinator.fail(item, coordinator.lifecycle.refusal());
    if (item.slot === SETTLED) return;
    if (charged) this.charge(extras, failure);
    if (extras.charged >= policy.maxAttempts) this.bury(item, extras, failure);
    else this.redeliver(item, extras, failure, blame, isError);
  }

  /** Counts and announces a further delivery of a part of the item, or of all of it. */
  announce(item: Item, attempt: number, failure: FailedAttempt, charged: boolean, delayMs: number): void {
    this.coordinator.counts.redelivered++;
    this.coordinator.emit('redelivery', { id: item.id, task: item.task.name, attempt, ...failure, charged, delayMs });
  }

  private retries({ retryOnError }: Policy, error: unknown): boolean {
    return typeof retryOnError === 'boolean' ? retryOnError : !!shielded('retryOnError', () => retryOnError(error));
  }

  private charge(extras: Extras, failure: FailedAttempt): void {
    extras.charged++;
    extras.failures ??= [];
    if (extras.failures.push(failure) > MAX_FAILURES_KEPT) extras.failures.shift();
  }

  private redeliver(item: Item, extras: Extras, failure: FailedAttempt, blame: Blame, isError: boolean): void {
    const { home } = extras;
    const charged = blame === 'charged';
    // An error waits from its first retry on. After a crash, the first redelivery is immediate.
    const waits = charged && (isError || extras.failures?.find(isLoss) !== failure);
    const delayMs = waits ? backoffMs(extras.policy.backoff, extras.charged - (isError ? 1 : 2)) : 0;
    if (blame === 'suspect') extras.flags |= ALONE;
    const overtakes = (!isError || (extras.flags & ALONE) !== 0) && home.lane.index < FIRST_OWN_LANE;
    item.route = overtakes ? home.group.routes[REDELIVERY_LANE] : home;
    if (extras.observation !== undefined) extras.observation.queuedAt = now();
    if (isError) this.budget.spend(item, extras);
    const attempt = extras.attempt++;
    this.coordinator.sendAfter(item, delayMs);
    this.announce(item, attempt, failure, charged, delayMs);
  }

  private bury(item: Item, extras: Extras, last: FailedAttempt): void {
    const attempts = extras.failures as FailedAttempt[];
    const wasMoved = item.input instanceof StoredInput && item.input.transferred > 0;
    const count = extras.charged === 1 ? 'its one attempt' : `all ${extras.charged} attempts`;
    const why = wasMoved ? ' (an input that is transferred goes with its worker, so it gets no other)' : '';
    const problem = `Task "${item.task.name}" failed ${count}${why}. The last ended in ${last.reason}: ${describeError(last.cause)}`;
    this.coordinator.counts.deadLettered++;
    this.coordinator.fail(item, new SkuaError('SKUA_DEAD_LETTER', problem, { cause: last.cause, attempts }));
    if (!extras.unlisted) this.coordinator.deadLetters.add(item);
  }
}

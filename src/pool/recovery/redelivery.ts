/** Decides what follows a failed attempt: the item's error, another delivery, or the dead letters. */
import { describeError, type FailedAttempt, SkuaError } from '../../api/errors.js';
import { retryAfterMsOf } from '../../api/retry-after.js';
import { now } from '../../platform/clock.js';
import { FIRST_OWN_LANE, REDELIVERY_LANE } from '../../protocol/memory/layout.js';
import { ALONE } from '../../protocol/memory/slot.js';
import { isLoss, retryDelayMs } from '../../retry/backoff.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { callUser, transition } from '../items/callbacks.js';
import type { Blame, Item } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { Emit, PoolStatus } from '../items/status.js';
import type { DeadLetterList } from './dead-letters.js';
import type { RetryQueue } from './retry-queue.js';

/** Of an item that is retried without end, only the latest failures are kept. */
const MAX_FAILURES_KEPT = 1000;

interface Parts {
  items: ItemStates;
  status: PoolStatus;
  retries: RetryQueue;
  deadLetters: DeadLetterList;
  dispatcherOf(item: Item): Dispatcher;
  emit: Emit;
}

function isRetried({ extras }: Item, error: unknown): boolean {
  const { retryOnError } = extras.policy;
  // A layer that counts attempts for itself must get the request as the task threw it.
  if (retryAfterMsOf(error) !== undefined) return !extras.unlisted;
  return typeof retryOnError === 'boolean' ? retryOnError : !!callUser('retryOnError', () => retryOnError(error));
}

export class Redelivery {
  /** How many further deliveries there have been. */
  count = 0;
  private readonly parts: Parts;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  /** For a taken item whose attempt ended without an ack, which for a batch was during the call at `position`. */
  attemptLost(item: Item, position: number, failure: FailedAttempt, blame: Blame): void {
    const { batch } = item.extras;
    this.parts.items.proceed(item, () =>
      batch === undefined ? this.attemptFailed(item, failure, blame) : batch.lost(item, position, failure, blame),
    );
  }

  /** For a taken item that has kept its input. Never called during a transition. */
  attemptFailed(item: Item, failure: FailedAttempt, blame: Blame): void {
    const { items, status } = this.parts;
    // An at-most-once item may have started, whoever was to blame.
    const charged = blame === 'charged' || item.extras.policy.maxAttempts === 1;
    const isError = charged && !isLoss(failure);
    const isFinal = isError && !isRetried(item, failure.cause);
    items.proceed(item, () => {
      if (isFinal) items.fail(item, failure.cause, failure);
      else if (status.isStopped) items.fail(item, status.refusal(), 'closed');
      else if (charged) this.charge(item, failure, isError);
      else this.redeliver(item, failure, blame, false, 0);
    });
  }

  /** Counts and announces a further delivery of a part of the item, or of all of it. */
  announce(item: Item, attempt: number, failure: FailedAttempt, charged: boolean, delayMs: number): void {
    this.count++;
    this.parts.emit('redelivery', { id: item.id, task: item.task.name, attempt, ...failure, charged, delayMs });
  }

  private charge(item: Item, failure: FailedAttempt, isError: boolean): void {
    const extras = item.ownExtras();
    extras.failures ??= [];
    const { failures, policy } = extras;
    if (failures.push(failure) > MAX_FAILURES_KEPT) failures.shift();
    if (++extras.charged >= policy.maxAttempts) this.deadLetter(item, failures);
    else this.redeliver(item, failure, 'charged', isError, retryDelayMs(policy.backoff, failures, extras.charged));
  }

  private redeliver(item: Item, failure: FailedAttempt, blame: Blame, isError: boolean, delayMs: number): void {
    const dispatcher = this.parts.dispatcherOf(item);
    const extras = item.ownExtras();
    const { home, attempt } = extras;
    transition(() => {
      // A suspect that has now died by itself is the culprit, and must not start the search again.
      if (blame === 'suspect' || (blame === 'charged' && !isError && extras.cohort)) extras.flags |= ALONE;
      if (blame !== 'bystander') extras.cohort?.leave(item);
      if (typeof blame === 'object') blame.join(item);
      const overtakes = (!isError || (extras.flags & ALONE) !== 0) && home.lane.index < FIRST_OWN_LANE;
      item.route = overtakes ? dispatcher.group.routes[REDELIVERY_LANE] : home;
      if (extras.observation !== undefined) extras.observation.queuedAt = now();
      if (isError) this.parts.retries.pay(item);
      extras.attempt++;
      dispatcher.sendAfter(item, delayMs);
    });
    this.announce(item, attempt, failure, blame === 'charged', delayMs);
  }

  private deadLetter(item: Item, attempts: FailedAttempt[]): void {
    const { charged } = item.extras;
    const last = attempts[attempts.length - 1];
    const wasMoved = item.extras.transfer !== undefined;
    const count = charged === 1 ? 'its one attempt' : `all ${charged} attempts`;
    const why = wasMoved ? ' (an input that is transferred goes with its worker, so it gets no other)' : '';
    const problem = `Task "${item.task.name}" failed ${count}${why}. The last ended in ${last.reason}: ${describeError(last.cause)}`;
    this.parts.items.fail(item, new SkuaError('SKUA_DEAD_LETTER', problem, { cause: last.cause, attempts }), last);
    this.parts.deadLetters.add(item);
  }
}

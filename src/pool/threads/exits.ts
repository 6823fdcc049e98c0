/** Keeps how each worker's threads have ended, for `stats()`, and warns of the crashes that nobody hears of. */
import { describeError } from '../../api/errors.js';
import type { WorkerExitEvent, WorkerStats } from '../../api/pool-types.js';
import { warn } from '../items/callbacks.js';

/** A crash loop with ever new messages must not fill the log. */
const MOST_WARNINGS = 10;

type History = Pick<WorkerStats, 'restarts' | 'lastExit'>;

export class ExitLog {
  private readonly histories = new Map<number, History>();
  private readonly warnedOf = new Set<string>();

  of(workerId: number): History {
    return this.histories.get(workerId) ?? { restarts: 0, lastExit: undefined };
  }

  add(workerId: number, reason: WorkerExitEvent['reason'], cause: unknown): void {
    const restarts = this.of(workerId).restarts + (reason === 'idle' || reason === 'closed' ? 0 : 1);
    const message = cause === undefined ? undefined : describeError(cause);
    this.histories.set(workerId, { restarts, lastExit: { reason, message } });
  }

  /** Warns once of each cause. Causes that differ only in their numbers, such as ids, count as one. */
  warnOfCrash(cause: unknown): void {
    const message = describeError(cause);
    const kind = message.replace(/\d+/g, '0');
    if (this.warnedOf.size === MOST_WARNINGS || this.warnedOf.has(kind)) return;
    this.warnedOf.add(kind);
    warn(`A worker has crashed, and nothing listens to workerExit: ${message}`, cause);
  }
}

/** Tells metrics and tracing about submissions, attempts and acks. An item that nobody observes pays nothing. */
import type { AsyncResource } from 'node:async_hooks';
import { now } from '../../platform/clock.js';
import { afterTransition, callUser } from './callbacks.js';

/** One attempt, reported when it has ended. Times are `performance.now()` readings. */
export interface AttemptReport {
  itemId: number;
  task: string;
  attempt: number;
  workerId: number;
  /** The elements that the attempt covered: more than 1 for a chunk of a parallel loop. */
  elements: number;
  stolen: boolean;
  /** When the item was submitted, or became due again. */
  queuedAt: number;
  startedAt: number;
  endedAt: number;
  outcome: 'completed' | 'error' | 'crash' | 'lease' | 'timeout' | 'cancelled';
  error: unknown;
  /** What this observer's `submitted` returned. */
  token: unknown;
}

export interface Observer {
  /**
   * Called in the caller's async context for each new item. Anything but `undefined` has the item's attempts timed,
   * which costs three clock readings, and reported to `attempted`.
   */
  submitted?(task: string): unknown;
  attempted?(report: AttemptReport): void;
  /** Called for every ack, where the coordinator accepts it or drops it as stale. */
  acked?(itemId: number, attempt: number, accepted: boolean): void;
}

/** The observers that asked to hear of one item's attempts. */
export interface Observation {
  queuedAt: number;
  tokens: [Observer, unknown][];
}

/** What a report needs to know of its item. */
interface Observed {
  id: number;
  task: { name: string };
  extras: { attempt: number; observation: Observation | undefined };
}

export type Ending = Omit<AttemptReport, 'itemId' | 'task' | 'attempt' | 'queuedAt' | 'token'>;

/** The observers of one pool. */
export class Observers {
  watchSubmissions = false;
  watchAcks = false;
  private all: Observer[] = [];

  add(observer: Observer): () => void {
    this.set([...this.all, observer]);
    return () => this.set(this.all.filter((other) => other !== observer));
  }

  submitted(task: string, caller?: AsyncResource): Observation | undefined {
    if (caller !== undefined) return caller.runInAsyncScope(this.submitted, this, task);
    let observation: Observation | undefined;
    for (const observer of this.all) {
      const token = observer.submitted?.(task);
      if (token === undefined) continue;
      observation ??= { queuedAt: now(), tokens: [] };
      observation.tokens.push([observer, token]);
    }
    return observation;
  }

  acked(itemId: number, attempt: number, accepted: boolean): void {
    if (!this.watchAcks) return;
    afterTransition(() => {
      for (const observer of this.all) callUser('An observer', () => observer.acked?.(itemId, attempt, accepted));
    });
  }

  attempted({ id: itemId, task: { name: task }, extras: { attempt, observation } }: Observed, ending: Ending): void {
    if (observation === undefined) return;
    const { queuedAt, tokens } = observation;
    const { workerId, elements, stolen, startedAt, endedAt, outcome, error } = ending;
    afterTransition(() => {
      for (const [observer, token] of tokens) {
        if (!this.all.includes(observer)) continue;
        // Spreading `ending` would cost more than all the rest of an observed attempt.
        const report = {
          itemId,
          task,
          attempt,
          workerId,
          elements,
          stolen,
          queuedAt,
          startedAt,
          endedAt,
          outcome,
          error,
          token,
        };
        callUser('An observer', () => observer.attempted?.(report));
      }
    });
  }

  private set(observers: Observer[]): void {
    this.all = observers;
    this.watchSubmissions = observers.some((observer) => observer.submitted);
    this.watchAcks = observers.some((observer) => observer.acked);
  }
}

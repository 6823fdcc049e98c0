import type { AsyncResource } from 'node:async_hooks';
import { now } from '../../platform/clock.js';
import { timesOf } from '../../protocol/memory/slot.js';
import type { AttemptReport, Observer } from '../extension.js';
import { shielded } from './callbacks.js';
import type { Item } from './item.js';

/** The observers that asked to hear of one item's attempts. */
export interface Observation {
  queuedAt: number;
  tokens: [Observer, unknown][];
}

type Ending = Omit<AttemptReport, 'itemId' | 'task' | 'attempt' | 'queuedAt' | 'token'>;

/** The observation hooks of the extension interface. */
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
    for (const observer of this.all) shielded('An observer', () => observer.acked?.(itemId, attempt, accepted));
  }

  attempted({ id, task, extras }: Item, ending: Ending): void {
    if (extras?.observation === undefined) return;
    const { queuedAt, tokens } = extras.observation;
    const { workerId, elements, stolen, startedAt, endedAt, outcome, error } = ending;
    for (const [observer, token] of tokens) {
      if (!this.all.includes(observer)) continue;
      const report: AttemptReport = {
        itemId: id,
        task: task.name,
        attempt: extras.attempt,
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
      shielded('An observer', () => observer.attempted?.(report));
    }
  }

  /** For an attempt that ends without an ack, while it still has its slot. */
  cutShort(item: Item, slot: number, workerId: number, outcome: Ending['outcome'], error: unknown): void {
    const observation = item.extras?.observation;
    if (observation === undefined) return;
    const { memory } = item.route.group;
    // An attempt that had not reached its task finds an earlier tenant's time in the slot.
    const startedAt = Math.max(memory.floats[timesOf(memory, slot)], observation.queuedAt);
    const elements = item.extras?.batch?.weight ?? 1;
    this.attempted(item, { workerId, elements, stolen: false, startedAt, endedAt: now(), outcome, error });
  }

  private set(observers: Observer[]): void {
    this.all = observers;
    this.watchSubmissions = observers.some((observer) => observer.submitted);
    this.watchAcks = observers.some((observer) => observer.acked);
  }
}

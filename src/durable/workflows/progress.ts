/** Follows an instance's log to say which steps are under way, and how far each map has come. */
import type { NewEvent } from '../store/contract.js';
import type { InstanceProgress } from '../types.js';
import { labelOf, mapRefOf, recordOf } from './log.js';

const MAX_LISTED = 100;

export class Progress {
  /** Both are keyed by ref. */
  readonly #steps = new Map<string, Omit<InstanceProgress['steps'][number], 'name'>>();
  readonly #maps = new Map<string, InstanceProgress['maps'][number]>();

  /** A record may come twice: when its turn writes it, and when the next turn reads it. */
  noteRecord(event: NewEvent): void {
    const { type, ref } = event;
    if (type === 'map' && !this.#maps.has(ref)) {
      this.#maps.set(ref, { name: labelOf(ref), done: 0, total: recordOf(event).count ?? 0 });
      if (this.#maps.size > MAX_LISTED) this.#maps.delete(this.#maps.keys().next().value as string);
    } else if (type === 'step' || type === 'child' || type === 'compensation') {
      const { task = '', runId } = recordOf(event);
      if (runId !== undefined) this.#steps.set(ref, { type, task, id: runId });
    }
  }

  /** `revoked`: a retry will run the step again. */
  noteOutcome({ type, ref }: NewEvent, revoked: boolean): void {
    if (!this.#steps.delete(ref) || revoked || type === 'cancelled' || this.#maps.size === 0) return;
    const map = this.#maps.get(mapRefOf(ref) ?? '');
    if (map) map.done++;
  }

  /** Gives nothing if there is nothing to show. An instance that has ended no longer follows its steps. */
  report(ended: boolean): InstanceProgress | undefined {
    const steps: InstanceProgress['steps'] = [];
    for (const [ref, { type, task, id }] of ended ? [] : this.#steps) {
      if (steps.push({ type, name: labelOf(ref), task, id }) === MAX_LISTED) break;
    }
    return steps.length + this.#maps.size > 0 ? { steps, maps: [...this.#maps.values()] } : undefined;
  }
}

/**
 * Tracks what an instance has set going and what it would have to undo, and takes a failed or cancelled instance to its
 * end. It reads the log alone, and needs no workflow code.
 */
import { serialize } from '../../codec/index.js';
import { newRun, readValue } from '../records.js';
import type { StoredEvent } from '../store/contract.js';
import type { Decision, Parent } from './decision.js';
import { CANCEL, type CommandRecord, compensationRef, recordEvent, recordOf, UNWIND } from './log.js';

interface Undoable {
  ref: string;
  undo: NonNullable<CommandRecord['undo']>;
  result: Uint8Array | undefined;
}

export class Saga {
  /** Set once the instance has been cancelled or has failed. Its code then never runs again. */
  unwinding: { state: 'failed' | 'cancelled'; outcome?: Uint8Array } | undefined;
  /** Steps and children without an outcome. */
  readonly #unfinished = new Map<string, Pick<CommandRecord, 'runId' | 'undo'> & { type: string }>();
  /** In order of completion. */
  readonly #undoable: Undoable[] = [];
  #compensation: { ref: string; runId: string; failure?: StoredEvent } | undefined;
  #toldToStop = false;

  get busy(): boolean {
    return this.#unfinished.size > 0;
  }

  /** The run of the compensation that has used up its attempts, if the log ends with one. */
  get failedCompensation(): string | undefined {
    return this.#compensation?.failure && this.#compensation.runId;
  }

  /** `revoked`: the event is a failure that a retry has revoked. */
  apply(event: StoredEvent, revoked: boolean): void {
    const { type, ref, data } = event;
    if (revoked) {
      this.#unfinished.delete(ref);
    } else if (type === 'step' || type === 'child') {
      const { runId, undo } = recordOf(event);
      this.#unfinished.set(ref, { type, runId, undo });
    } else if (type === CANCEL) {
      this.unwinding ??= { state: 'cancelled' };
    } else if (type === UNWIND) {
      // It follows a cancellation only if the turn that wrote it had not seen that, and so had failed first.
      this.unwinding = { state: 'failed', outcome: data };
    } else if (type === 'compensation') {
      this.#undoable.pop();
      this.#compensation = { ref, runId: recordOf(event).runId as string };
    } else if (ref === this.#compensation?.ref) {
      this.#compensation = type === 'failed' ? { ...this.#compensation, failure: event } : undefined;
    } else {
      const undo = this.#unfinished.get(ref)?.undo;
      if (this.#unfinished.delete(ref) && undo && type === 'completed')
        this.#undoable.push({ ref, undo, result: data });
    }
  }

  /** The next move towards the end: stop what runs, undo what succeeded, last first and one at a time, and then finish. */
  unwind(parent: Parent, newId: () => string): Decision {
    if (this.busy) return { next: { to: 'suspend', state: 'running' }, ...this.#stopWork() };
    if (this.#compensation?.failure) {
      return {
        next: { to: 'suspend', state: 'parked' },
        state: { error: readValue(this.#compensation.failure.data), deadLetterId: this.#compensation.runId },
      };
    }
    if (this.#compensation) return { next: { to: 'suspend', state: 'running' } };
    const last = this.#undoable.at(-1);
    if (!last) return { next: { to: 'finish', state: 'failed', ...this.unwinding } };
    const { task, input, settings } = last.undo;
    const ref = compensationRef(last.ref);
    const both = serialize({ input: readValue(input), result: readValue(last.result) });
    const run = {
      ...newRun(newId(), 'step', task, both, { ...settings, compensation: true }),
      parent: { ...parent, ref },
    };
    return {
      next: { to: 'suspend', state: 'running' },
      events: [recordEvent('compensation', ref, { task, runId: run.id })],
      runs: [run],
    };
  }

  #stopWork(): Pick<Decision, 'withdraw' | 'posts'> {
    if (this.#toldToStop) return {};
    this.#toldToStop = true;
    const idsOf = (wanted: string) =>
      [...this.#unfinished.values()].flatMap(({ type, runId }) => (type === wanted && runId ? runId : []));
    return { withdraw: idsOf('step'), posts: idsOf('child').map((id) => ({ id, event: { type: CANCEL, ref: '' } })) };
  }
}

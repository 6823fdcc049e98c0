/** Watches the `signal` and `deadlineMs` of calls, with one listener on a signal however many calls share it. */
import { abortError, SkuaError } from '../../api/errors.js';
import type { Timer, Timers } from '../../platform/timers.js';
import { transition } from '../items/callbacks.js';
import type { CancelReason, Membership } from '../items/item.js';
import { LinkedList } from '../items/linked-list.js';

export type Cancel = (error: Error, reason: CancelReason) => void;

export interface Limits {
  signal?: AbortSignal | undefined;
  deadlineMs?: number | undefined;
}

class SignalListener {
  private readonly signal: AbortSignal;
  private readonly watches = new LinkedList<Watch>();

  constructor(signal: AbortSignal) {
    this.signal = signal;
  }

  /** Goes newest first, so that a worker that one cancellation frees finds none of the later items left to start. */
  handleEvent(): void {
    const error = abortError(this.signal.reason);
    transition(() => {
      for (let watch = this.watches.last; watch !== undefined; watch = this.watches.last) {
        watch.end();
        watch.cancel(error, 'abort');
      }
    });
  }

  add(watch: Watch): void {
    if (this.watches.last === undefined) {
      this.signal.addEventListener('abort', this);
      listeners.set(this.signal, this);
    }
    this.watches.push(watch);
  }

  remove(watch: Watch): void {
    this.watches.remove(watch);
    if (this.watches.last !== undefined) return;
    listeners.delete(this.signal);
    this.signal.removeEventListener('abort', this);
  }
}

/**
 * The signals of unsettled calls. All pools share these, so that many pools on one signal raise no listener warning
 * either. In a WeakMap, every signal would outlive the young generation.
 */
const listeners = new Map<AbortSignal, SignalListener>();

/** Calls `cancel` when one call's signal fires or its deadline passes. */
export class Watch implements Membership {
  readonly cancel: Cancel;
  previous: Watch | undefined = undefined;
  next: Watch | undefined = undefined;
  private readonly timers: Timers;
  private readonly timer: Timer | undefined = undefined;
  private listener: SignalListener | undefined = undefined;

  constructor(timers: Timers, task: string, { signal, deadlineMs }: Limits, cancel: Cancel) {
    this.cancel = cancel;
    this.timers = timers;
    if (deadlineMs !== undefined) {
      this.timer = timers.after(deadlineMs, () => cancel(deadlineError(task, deadlineMs), 'deadline'));
    }
    if (signal === undefined) return;
    this.listener = listeners.get(signal) ?? new SignalListener(signal);
    this.listener.add(this);
  }

  end(): void {
    this.timers.cancel(this.timer);
    this.listener?.remove(this);
    this.listener = undefined;
  }
}

export function canCancel({ signal, deadlineMs }: Limits): boolean {
  return signal !== undefined || (deadlineMs !== undefined && deadlineMs !== Infinity);
}

function deadlineError(task: string, deadlineMs: number): SkuaError {
  return new SkuaError('SKUA_DEADLINE', `The call to "${task}" did not finish within its deadlineMs of ${deadlineMs}`);
}

/** Refuses a call that is over before it has begun. */
export function throwIfCancelled(task: string, { signal, deadlineMs }: Limits): void {
  if (signal?.aborted) throw abortError(signal.reason);
  if (deadlineMs === 0) throw deadlineError(task, 0);
}

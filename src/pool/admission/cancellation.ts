import { abortError, SkuaError } from '../../api/errors.js';
import type { SignalReason } from '../../codec/port-messages.js';
import type { Timer, Timers } from '../../platform/timers.js';

export type Cancel = (error: Error, reason: SignalReason) => void;

/** One call's `signal` and `deadlineMs`. */
export class Watch {
  readonly cancel: Cancel;
  timer: Timer | undefined = undefined;
  listener: SignalListener | undefined = undefined;
  older: Watch | undefined = undefined;
  newer: Watch | undefined = undefined;

  constructor(cancel: Cancel) {
    this.cancel = cancel;
  }
}

/** The one listener on a signal, however many calls share it. */
class SignalListener {
  readonly signal: AbortSignal;
  newest: Watch | undefined = undefined;

  constructor(signal: AbortSignal) {
    this.signal = signal;
  }

  /** Newest first, so that a worker that is freed by one cancellation finds none of the later items left to start. */
  handleEvent(): void {
    const error = abortError(this.signal.reason);
    for (let watch = this.newest; watch !== undefined; watch = this.newest) {
      this.remove(watch);
      watch.cancel(error, 'abort');
    }
  }

  add(watch: Watch): void {
    if (this.newest === undefined) this.signal.addEventListener('abort', this);
    else this.newest.newer = watch;
    watch.listener = this;
    watch.older = this.newest;
    this.newest = watch;
  }

  remove(watch: Watch): void {
    const { older, newer } = watch;
    if (older !== undefined) older.newer = newer;
    if (newer !== undefined) newer.older = older;
    else this.newest = older;
    watch.listener = undefined;
    watch.older = undefined;
    watch.newer = undefined;
    if (this.newest === undefined) this.signal.removeEventListener('abort', this);
  }
}

/** Shared by all pools, so that many of them on one signal raise no listener warning either. */
const listeners = new WeakMap<AbortSignal, SignalListener>();

export interface Limits {
  signal?: AbortSignal | undefined;
  deadlineMs?: number | undefined;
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

export function startWatch(timers: Timers, task: string, { signal, deadlineMs }: Limits, cancel: Cancel): Watch {
  const watch = new Watch(cancel);
  if (deadlineMs !== undefined) {
    watch.timer = timers.after(deadlineMs, () => cancel(deadlineError(task, deadlineMs), 'deadline'));
  }
  if (signal === undefined) return watch;
  let listener = listeners.get(signal);
  if (listener === undefined) {
    listener = new SignalListener(signal);
    listeners.set(signal, listener);
  }
  listener.add(watch);
  return watch;
}

export function endWatch(timers: Timers, watch: Watch | undefined): void {
  timers.cancel(watch?.timer);
  watch?.listener?.remove(watch);
}

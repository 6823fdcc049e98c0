import { unmarked } from '../../api/transfer.js';
import type { Context } from '../context.js';
import { isThenable, type Task } from '../tasks.js';

/** Not started, and known to this thread alone. */
export const PRIVATE = 0;
/** In shared memory: on offer, or with a thief. */
export const SHARED = 1;
export const RUNNING = 2;
export const FULFILLED = 3;
export const REJECTED = 4;
/** Its parent returned without joining it. */
export const DROPPED = 5;

/** What a frame needs only if it is async or awaited. */
export class FrameExtras {
  wasAsync = false;
  promise: Promise<unknown> | undefined = undefined;
  resolve: ((result: unknown) => void) | undefined = undefined;
  reject: ((error: unknown) => void) | undefined = undefined;
}

/** A forked child, and the handle that its parent holds. Private frames form a ring, oldest first. */
export class Frame {
  readonly context: Context;
  readonly task: Task;
  /** The input, and later the outcome. */
  value: unknown;
  readonly order: number;
  state = PRIVATE;
  older: Frame;
  newer: Frame;
  extras: FrameExtras | undefined = undefined;

  /** The frame joins the ring just before `next`. */
  constructor(context: Context, task: Task, input: unknown, order: number, next: Frame | undefined) {
    this.context = context;
    this.task = task;
    this.value = input;
    this.order = order;
    const older = next === undefined ? this : next.older;
    const newer = next === undefined ? this : next;
    this.older = older;
    this.newer = newer;
    older.newer = this;
    newer.older = this;
  }

  join(): unknown {
    if (this.state === PRIVATE && !this.task.isAsync) this.runHere();
    return this.state === FULFILLED && this.extras === undefined ? this.value : this.context.forks.joins.join(this);
  }

  // biome-ignore lint/suspicious/noThenProperty: a handle is meant to be awaited.
  then(onResult?: (result: unknown) => unknown, onError?: (error: unknown) => unknown): Promise<unknown> {
    return this.context.forks.awaits.promiseOf(this).then(onResult, onError);
  }

  unlink(): void {
    const { older, newer } = this;
    older.newer = newer;
    newer.older = older;
  }

  /** Takes the frame out of the ring in a way that makes a later `unlink` harmless. */
  detach(): void {
    this.unlink();
    this.older = this;
    this.newer = this;
  }

  /** Runs a private child that is not declared async, in its parent's context. */
  runHere(): void {
    const { context } = this;
    const { forks } = context;
    const { run } = this.task;
    const mark = forks.count;
    this.unlink();
    this.state = RUNNING;
    try {
      if (forks.needsAttention()) forks.attend(context);
      let result = run(this.value, context);
      if (typeof result === 'object') {
        if (isThenable(result)) {
          this.settleWith(result);
          return;
        }
        result = unmarked(result);
      }
      this.value = result;
      this.state = FULFILLED;
    } catch (error) {
      this.value = error;
      this.state = REJECTED;
    }
    if (forks.hasFramesAfter(mark)) forks.dropAfter(mark);
    if (this.extras !== undefined) this.settle(this.state, this.value);
  }

  markAsync(): FrameExtras {
    this.extras ??= new FrameExtras();
    this.extras.wasAsync = true;
    return this.extras;
  }

  settleWith(promise: PromiseLike<unknown>): void {
    this.markAsync();
    Promise.resolve(promise).then(
      (result) => this.settle(FULFILLED, unmarked(result)),
      (error) => this.settle(REJECTED, error),
    );
  }

  settle(state: number, value: unknown): void {
    this.state = state;
    this.value = value;
    // A parent that has returned must not be left with rejections that nothing handles.
    if (state === FULFILLED) this.extras?.resolve?.(value);
    else if (!this.context.ended) this.extras?.reject?.(value);
  }
}

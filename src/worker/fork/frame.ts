/**
 * A frame is the forking worker's record of one child: its task, its input and, later, its outcome. It is also the
 * handle that `ctx.fork` returns, because a second object would make each fork about a third slower. So its fields are
 * private, its only methods are `join` and `then`, and the worker uses static methods that a task cannot reach.
 */

import { isThenable } from '../../api/thenable.js';
import { unmarked } from '../../api/transfer.js';
import type { Scope } from '../scope.js';
import type { Task } from '../tasks.js';

/** The child has not started, and only this thread knows of it. */
export const PRIVATE = 0;
/** The child is in shared memory, either on offer or with a thief. */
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

/** What a fork or a join does when it cannot simply go on. */
export interface SlowPaths {
  attendAfterFork(frame: Frame): void;
  attend(scope: Scope): void;
  dropAfter(mark: number): void;
  /** Joins a child that did not simply run inline and return. */
  join(frame: Frame): unknown;
  promiseOf(frame: Frame): Promise<unknown>;
}

/** What a frame needs of its ring. The fast path reads these fields directly, since each further step shows in a fork. */
export interface FrameOwner {
  readonly head: Frame;
  readonly count: number;
  readonly newestShared: number;
  readonly attention: Int32Array;
  readonly slow: SlowPaths;
}

/** What the forks of one task from one scope have in common. Sharing it keeps each frame small and quick to make. */
export interface ForkSite {
  readonly owner: FrameOwner;
  readonly scope: Scope;
  readonly task: Task;
}

/** Private frames are linked in a ring, oldest first. */
export class Frame implements PromiseLike<unknown> {
  readonly #site: ForkSite;
  /** The input, and later the outcome. */
  #value: unknown;
  readonly #order: number;
  #state = PRIVATE;
  #older: Frame;
  #newer: Frame;
  #extras: FrameExtras | undefined;

  /** The frame joins the ring just before `next`. */
  constructor(site: ForkSite, input: unknown, order: number, next: Frame | undefined) {
    this.#site = site;
    this.#value = input;
    this.#order = order;
    const older = next === undefined ? this : next.#older;
    const newer = next === undefined ? this : next;
    this.#older = older;
    this.#newer = newer;
    older.#newer = this;
    newer.#older = this;
  }

  /** The usual case of `runHere` is written out here, since one more call for each level makes a fork a sixth slower. */
  join(): unknown {
    const { owner, scope, task } = this.#site;
    if (this.#state !== PRIVATE || task.isAsync || owner.attention[0] !== 0) return Frame.joinSlowly(this);
    const { run } = task;
    const mark = owner.count;
    const older = this.#older;
    const newer = this.#newer;
    older.#newer = newer;
    newer.#older = older;
    this.#state = RUNNING;
    let result: unknown;
    try {
      result = run(this.#value, scope.context);
    } catch (error) {
      this.#value = error;
      this.#state = REJECTED;
      return Frame.joinAfterRun(this, mark);
    }
    this.#value = result;
    this.#state = FULFILLED;
    const leftNothing = owner.head.#older.#order <= mark && owner.newestShared <= mark;
    if (leftNothing && typeof result !== 'object' && this.#extras === undefined) return result;
    return Frame.joinAfterRun(this, mark);
  }

  // biome-ignore lint/suspicious/noThenProperty: a handle is meant to be awaited.
  then<Result = unknown, Recovered = never>(
    onResult?: ((result: unknown) => Result | PromiseLike<Result>) | null,
    onError?: ((error: unknown) => Recovered | PromiseLike<Recovered>) | null,
  ): Promise<Result | Recovered> {
    return this.#site.owner.slow.promiseOf(this).then(onResult, onError);
  }

  static scopeOf(frame: Frame): Scope {
    return frame.#site.scope;
  }

  static taskOf(frame: Frame): Task {
    return frame.#site.task;
  }

  static contentOf(frame: Frame): unknown {
    return frame.#value;
  }

  static orderOf(frame: Frame): number {
    return frame.#order;
  }

  static stateOf(frame: Frame): number {
    return frame.#state;
  }

  static olderOf(frame: Frame): Frame {
    return frame.#older;
  }

  static newerOf(frame: Frame): Frame {
    return frame.#newer;
  }

  static setState(frame: Frame, state: number): void {
    frame.#state = state;
  }

  /** Makes the extras on first use. */
  static extrasOf(frame: Frame): FrameExtras {
    frame.#extras ??= new FrameExtras();
    return frame.#extras;
  }

  static isAwaited(frame: Frame): boolean {
    return frame.#extras?.promise !== undefined;
  }

  /** Whether the child is declared async, or has turned out to return a promise. */
  static isAsync(frame: Frame): boolean {
    return frame.#site.task.isAsync || frame.#extras?.wasAsync === true;
  }

  static markAsync(frame: Frame): void {
    Frame.extrasOf(frame).wasAsync = true;
  }

  /** Makes a frame that stands for no child, alone in a new ring or in the place of `old`. */
  static newHead(old: Frame | undefined): Frame {
    const head = new Frame(undefined as never, undefined, 0, old);
    if (old === undefined) return head;
    // No call comes between the two steps, where a stack overflow would leave the ring with two heads.
    head.#newer = old.#newer;
    head.#newer.#older = head;
    return head;
  }

  /** Takes the frame out of the ring in a way that makes a later removal harmless. */
  static detach(frame: Frame): void {
    frame.#older.#newer = frame.#newer;
    frame.#newer.#older = frame.#older;
    frame.#older = frame;
    frame.#newer = frame;
  }

  /** Runs a private child that is not declared async, in its parent's scope. */
  static runHere(frame: Frame): void {
    const { owner, scope, task } = frame.#site;
    const { run } = task;
    const mark = owner.count;
    const older = frame.#older;
    const newer = frame.#newer;
    older.#newer = newer;
    newer.#older = older;
    frame.#state = RUNNING;
    try {
      if (owner.attention[0] !== 0) owner.slow.attend(scope);
      frame.#value = run(frame.#value, scope.context);
      frame.#state = FULFILLED;
    } catch (error) {
      frame.#value = error;
      frame.#state = REJECTED;
    }
    Frame.afterRun(frame, mark);
  }

  /** Sees to a result that is a promise or is marked, to the children that were left unjoined, and to whoever awaits. */
  private static afterRun(frame: Frame, mark: number): void {
    const { owner } = frame.#site;
    const result = frame.#value;
    if (frame.#state === FULFILLED && typeof result === 'object') {
      frame.#state = RUNNING;
      try {
        if (isThenable(result)) {
          Frame.settleWith(frame, result);
          return;
        }
        frame.#value = unmarked(result);
        frame.#state = FULFILLED;
      } catch (error) {
        frame.#value = error;
        frame.#state = REJECTED;
      }
    }
    if (owner.head.#older.#order > mark || owner.newestShared > mark) owner.slow.dropAfter(mark);
    if (frame.#extras !== undefined) Frame.settle(frame, frame.#state, frame.#value);
  }

  private static joinAfterRun(frame: Frame, mark: number): unknown {
    Frame.afterRun(frame, mark);
    return Frame.joinSlowly(frame);
  }

  private static joinSlowly(frame: Frame): unknown {
    if (frame.#state === PRIVATE && !frame.#site.task.isAsync) Frame.runHere(frame);
    return frame.#state === FULFILLED && frame.#extras === undefined
      ? frame.#value
      : frame.#site.owner.slow.join(frame);
  }

  static settleWith(frame: Frame, promise: PromiseLike<unknown>): void {
    Frame.markAsync(frame);
    Promise.resolve(promise).then(
      (result) => Frame.settle(frame, FULFILLED, unmarked(result)),
      (error) => Frame.settle(frame, REJECTED, error),
    );
  }

  static settle(frame: Frame, state: number, value: unknown): void {
    frame.#state = state;
    frame.#value = value;
    // A parent that has returned must not be left with rejections that nothing handles.
    if (state === FULFILLED) frame.#extras?.resolve?.(value);
    else if (!frame.#site.scope.ended) frame.#extras?.reject?.(value);
  }
}

// This property is the only way from a handle to the static methods.
Reflect.deleteProperty(Frame.prototype, 'constructor');

/**
 * Runs awaited children: one at a time, newest first, each after all promise reactions have run. So an async tree is
 * walked depth first, as a synchronous one is, and the oldest children stay for thieves even under `Promise.all`.
 */
import { SkuaError } from '../../api/errors.js';
import { nextTick, now, SLICE_MS, setImmediate, soon } from '../../platform/clock.js';
import type { Parts } from '../parts.js';
import { DROPPED, Frame, FULFILLED, PRIVATE, REJECTED, RUNNING, SHARED } from './frame.js';
import { invalidJoin } from './joins.js';
import type { OwnChildren } from './own-children.js';
import type { StolenChildren } from './stolen-children.js';

type Needs = Pick<Parts, 'claimant' | 'loop'>;

/** Async children use no stack, so without a limit a runaway recursion would end only with the heap. */
const MAX_ASYNC_DEPTH = 100_000;

export class Awaits {
  isScheduled = false;
  private readonly own: OwnChildren;
  private readonly stolen: StolenChildren;
  private readonly parts: Needs;
  private readonly wanted: Frame[] = [];
  private yieldAt = 0;

  constructor(parts: Needs, own: OwnChildren, stolen: StolenChildren) {
    this.parts = parts;
    this.own = own;
    this.stolen = stolen;
  }

  /** Whether an awaited child has come back from its thief, or a stolen child here is no longer wanted. */
  hasNews(): boolean {
    return this.own.offered.hasNews() || this.stolen.hasNews();
  }

  promiseOf(frame: Frame): Promise<unknown> {
    const extras = Frame.extrasOf(frame);
    const state = Frame.stateOf(frame);
    extras.promise ??= new Promise((resolve, reject) => {
      extras.resolve = resolve;
      extras.reject = reject;
      if (state === FULFILLED) resolve(Frame.contentOf(frame));
      else if (state === REJECTED) reject(Frame.contentOf(frame));
      else if (state === DROPPED) reject(invalidJoin(frame));
      else if (state !== RUNNING) this.want(frame);
    });
    return extras.promise;
  }

  want(frame: Frame): void {
    this.wanted.push(frame);
    this.schedule();
  }

  /** Called by the worker's loop. Returns true if there is work here first, after which the loop is resumed. */
  takeOver(): boolean {
    this.own.offerIfAsked();
    if (this.hasNews()) this.schedule();
    return this.isScheduled;
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    soon(this.stepAfterReactions);
  }

  // A tick that is asked for inside a microtask runs once the microtask queue is empty.
  private readonly stepAfterReactions = (): void => nextTick(this.step);

  private readonly stepAfterYield = (): void => {
    this.yieldAt = now() + SLICE_MS;
    this.step();
  };

  private readonly step = (): void => {
    const { own, parts } = this;
    parts.loop.stopSearching();
    if (now() > this.yieldAt) {
      setImmediate(this.stepAfterYield);
      return;
    }
    if (own.guard.broken === undefined && !parts.claimant.doomed && (this.readNews() || this.startOne())) {
      soon(this.stepAfterReactions);
      return;
    }
    this.isScheduled = false;
    parts.loop.resume();
  };

  private readNews(): boolean {
    const { offered } = this.own;
    if (!this.hasNews()) return false;
    this.stolen.signalOrphans();
    for (const frame of offered.frames()) {
      if (offered.hasNewsOf(frame) && offered.recall(frame) && Frame.stateOf(frame) === PRIVATE)
        this.wanted.push(frame);
    }
    return true;
  }

  private startOne(): boolean {
    for (let frame = this.wanted.pop(); frame !== undefined; frame = this.wanted.pop()) {
      if (Frame.stateOf(frame) === SHARED && !this.own.offered.recall(frame)) continue;
      if (Frame.stateOf(frame) === PRIVATE) {
        if (Frame.taskOf(frame).isAsync) this.startAsync(frame);
        else Frame.runHere(frame);
      }
      return true;
    }
    return false;
  }

  /** An async child has a scope of its own, which is how its own children are known when it returns. */
  private startAsync(frame: Frame): void {
    const parent = Frame.scopeOf(frame);
    const task = Frame.taskOf(frame);
    const input = Frame.contentOf(frame);
    Frame.detach(frame);
    Frame.setState(frame, RUNNING);
    const start = async (): Promise<unknown> => {
      if (this.own.guard.needsAttention() || parent.aborted) this.own.attend(parent);
      if (parent.extras.depth >= MAX_ASYNC_DEPTH) {
        throw new SkuaError('SKUA_TOO_LARGE', `Async children of "${task.name}" nest deeper than ${MAX_ASYNC_DEPTH}`);
      }
      const { run } = task;
      const scope = parent.newChild();
      try {
        return await run(input, scope.context);
      } finally {
        parent.extras.children?.delete(scope);
        scope.dropChildren();
        scope.ended = true;
      }
    };
    Frame.settleWith(frame, start());
  }
}

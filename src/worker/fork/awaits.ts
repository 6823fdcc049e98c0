import { SkuaError } from '../../api/errors.js';
import { now, SLICE_MS, setImmediate, soon } from '../../platform/clock.js';
import type { Host } from '../host.js';
import type { Forks } from './forks.js';
import { DROPPED, type Frame, FrameExtras, FULFILLED, PRIVATE, REJECTED, RUNNING, SHARED } from './frame.js';
import { invalidJoin } from './joins.js';

/** Async children use no stack, so without a limit a runaway recursion would end only with the heap. */
const MAX_ASYNC_DEPTH = 100_000;

/**
 * Runs awaited children: one at a time, newest first, each after all promise reactions have run. So an async tree is
 * walked depth first, as a synchronous one is, and the oldest children stay for thieves even under `Promise.all`.
 */
export class Awaits {
  isScheduled = false;
  private readonly forks: Forks;
  private readonly host: Host;
  private readonly wanted: Frame[] = [];
  private yieldAt = 0;

  constructor(forks: Forks) {
    this.forks = forks;
    this.host = forks.host;
  }

  promiseOf(frame: Frame): Promise<unknown> {
    frame.extras ??= new FrameExtras();
    const { extras, state } = frame;
    extras.promise ??= new Promise((resolve, reject) => {
      extras.resolve = resolve;
      extras.reject = reject;
      if (state === FULFILLED) resolve(frame.value);
      else if (state === REJECTED) reject(frame.value);
      else if (state === DROPPED) reject(invalidJoin(frame));
      else if (state !== RUNNING) this.want(frame);
    });
    return extras.promise;
  }

  want(frame: Frame): void {
    this.wanted.push(frame);
    this.schedule();
  }

  /** From the worker's loop. True if there is something to do here first, after which the loop is resumed. */
  takeOver(): boolean {
    this.forks.restockIfAsked();
    if (this.forks.hasNews()) this.schedule();
    return this.isScheduled;
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    soon(this.stepAfterReactions);
  }

  // A tick that is asked for inside a microtask runs once the microtask queue is empty.
  private readonly stepAfterReactions = (): void => process.nextTick(this.step);

  private readonly stepAfterYield = (): void => {
    this.yieldAt = now() + SLICE_MS;
    this.step();
  };

  private readonly step = (): void => {
    const { forks, host } = this;
    host.loop.stopSearching();
    if (now() > this.yieldAt) {
      setImmediate(this.stepAfterYield);
      return;
    }
    if (forks.broken === undefined && !host.claimant.doomed && (this.readNews() || this.startOne())) {
      soon(this.stepAfterReactions);
      return;
    }
    this.isScheduled = false;
    host.loop.resume();
  };

  private readNews(): boolean {
    const { stock, guests } = this.forks;
    if (!this.forks.hasNews()) return false;
    guests.signalOrphans();
    for (const frame of stock.frames()) {
      if (stock.hasNewsOf(frame) && stock.recall(frame) && frame.state === PRIVATE) this.wanted.push(frame);
    }
    return true;
  }

  private startOne(): boolean {
    for (let frame = this.wanted.pop(); frame !== undefined; frame = this.wanted.pop()) {
      if (frame.state === SHARED && !this.forks.stock.recall(frame)) continue;
      if (frame.state === PRIVATE) {
        if (frame.task.isAsync) this.startAsync(frame);
        else frame.runHere();
      }
      return true;
    }
    return false;
  }

  /** An async child has a context of its own, which is how its own children are known when it returns. */
  private startAsync(frame: Frame): void {
    const { context: parent, task, value: input } = frame;
    frame.detach();
    frame.state = RUNNING;
    const start = async (): Promise<unknown> => {
      if (this.forks.needsAttention() || parent.aborted) this.forks.attend(parent);
      if (parent.extras.depth >= MAX_ASYNC_DEPTH) {
        throw new SkuaError('SKUA_TOO_LARGE', `Async children of "${task.name}" nest deeper than ${MAX_ASYNC_DEPTH}`);
      }
      const { run } = task;
      const context = parent.beget();
      try {
        return await run(input, context);
      } finally {
        parent.extras.children?.delete(context);
        context.dropChildren();
        context.ended = true;
      }
    };
    frame.settleWith(start());
  }
}

/** Promises whose reactions run as microtasks of the simulated thread that registered them, and die with it. */
import { machine, type Thread } from '../machine/machine.js';

type Handler = ((outcome: unknown) => unknown) | undefined | null;
type Executor = (resolve: (value?: unknown) => void, reject: (reason?: unknown) => void) => void;

interface Reaction {
  thread: Thread;
  context: Thread['context'];
  onFulfilled: Handler;
  onRejected: Handler;
  derived: SimulatedPromise;
}

export class SimulatedPromise {
  status: 'pending' | 'fulfilled' | 'rejected' = 'pending';
  outcome: unknown;
  private reactions: Reaction[] = [];
  private isHandled = false;

  constructor(executor?: Executor) {
    if (executor !== undefined) this.execute(executor);
  }

  /** `new Promise`, for a thread that may be suspended inside the executor. */
  static create(executor: Executor): SimulatedPromise {
    const promise = new SimulatedPromise();
    promise.execute(executor);
    return promise;
  }

  static resolve(value?: unknown): SimulatedPromise {
    if (value instanceof SimulatedPromise) return value;
    const promise = new SimulatedPromise();
    promise.adopt(value);
    return promise;
  }

  static reject(reason?: unknown): SimulatedPromise {
    return new SimulatedPromise((_, reject) => reject(reason));
  }

  static all(values: Iterable<unknown>): SimulatedPromise {
    return new SimulatedPromise((resolve, reject) => {
      const results = [...values];
      let left = results.length;
      if (left === 0) resolve(results);
      for (const [index, value] of results.entries()) {
        SimulatedPromise.resolve(value).then((result) => {
          results[index] = result;
          if (--left === 0) resolve(results);
        }, reject);
      }
    });
  }

  static allSettled(values: Iterable<unknown>): SimulatedPromise {
    const settled = (value: unknown): SimulatedPromise =>
      SimulatedPromise.resolve(value).then(
        (value) => ({ status: 'fulfilled', value }),
        (reason) => ({ status: 'rejected', reason }),
      );
    return SimulatedPromise.all([...values].map(settled));
  }

  static race(values: Iterable<unknown>): SimulatedPromise {
    return new SimulatedPromise((resolve, reject) => {
      for (const value of values) SimulatedPromise.resolve(value).then(resolve, reject);
    });
  }

  // biome-ignore lint/suspicious/noThenProperty: this is a promise.
  then(onFulfilled: Handler, onRejected?: Handler): SimulatedPromise {
    const thread = machine.current;
    const reaction = { thread, context: thread.context, onFulfilled, onRejected, derived: new SimulatedPromise() };
    this.isHandled = true;
    if (this.status === 'pending') this.reactions.push(reaction);
    else this.enqueue(reaction);
    return reaction.derived;
  }

  catch(onRejected: Handler): SimulatedPromise {
    return this.then(undefined, onRejected);
  }

  finally(callback: () => unknown): SimulatedPromise {
    const passOn = (): SimulatedPromise => SimulatedPromise.resolve(callback()).then(() => this);
    return this.then(passOn, passOn);
  }

  private execute(executor: Executor): void {
    const [fulfil, fail] = this.settlers();
    try {
      executor(fulfil, fail);
    } catch (error) {
      fail(error);
    }
  }

  private settlers(): Parameters<Executor> {
    // A closure that counts in a variable could not share its generator with others, and there are many promises.
    const used = { times: 0 };
    return [
      (value) => (used.times++ === 0 ? this.adopt(value) : undefined),
      (reason) => (used.times++ === 0 ? this.conclude('rejected', reason) : undefined),
    ];
  }

  private adopt(value: unknown): void {
    const thenable = value as PromiseLike<unknown> | undefined;
    if (typeof thenable?.then !== 'function') this.conclude('fulfilled', value);
    else machine.current.addMicrotask(() => this.execute((fulfil, fail) => thenable.then(fulfil, fail)));
  }

  private conclude(status: 'fulfilled' | 'rejected', outcome: unknown): void {
    this.status = status;
    this.outcome = outcome;
    for (const reaction of this.reactions) this.enqueue(reaction);
    this.reactions = [];
    if (status === 'fulfilled' || this.isHandled) return;
    machine.current.rejections.push(() => {
      if (!this.isHandled) throw outcome;
    });
  }

  private enqueue(reaction: Reaction): void {
    reaction.thread.addMicrotask(() => this.react(reaction));
  }

  private react({ thread, context, onFulfilled, onRejected, derived }: Reaction): void {
    thread.context = context;
    const handler = this.status === 'fulfilled' ? onFulfilled : onRejected;
    try {
      if (typeof handler === 'function') derived.adopt(handler(this.outcome));
      else derived.conclude(this.status as 'fulfilled' | 'rejected', this.outcome);
    } catch (error) {
      derived.conclude('rejected', error);
    }
  }
}

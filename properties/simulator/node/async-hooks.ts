/** Stands in for `node:async_hooks`, with a context that follows simulated promises. */
import { machine } from '../machine/machine.js';

type Callback = (...args: unknown[]) => unknown;

export class AsyncResource {
  private readonly context: Map<object, unknown>;

  constructor(_type: string, _options?: object, context = machine.current.context) {
    this.context = context;
  }

  runInAsyncScope(callback: Callback, self?: unknown, ...args: unknown[]): unknown {
    const thread = machine.current;
    const outer = thread.context;
    thread.context = this.context;
    try {
      return callback.apply(self, args);
    } finally {
      thread.context = outer;
    }
  }
}

export class AsyncLocalStorage {
  run(store: unknown, callback: Callback, ...args: unknown[]): unknown {
    const context = new Map(machine.current.context).set(this, store);
    return new AsyncResource('store', undefined, context).runInAsyncScope(callback, undefined, ...args);
  }

  getStore(): unknown {
    return machine.current.context.get(this);
  }

  disable(): void {}
}

/**
 * Stands in for shared memory. The code under test gets proxies for its typed arrays and a substitute for the global
 * `Atomics`, so every access, plain or atomic, comes here, and the shipped code needs no hook.
 */

export const LOAD = 0;
export const STORE = 1;
export const COMPARE_EXCHANGE = 2;
export const EXCHANGE = 3;
export const ADD = 4;
export const OR = 5;
export const AND = 6;
export const WAIT = 7;
export const NOTIFY = 8;
/** The return from a blocking wait, which is possible only once the thread's `waiter` word is 0. */
export const RESUME = 9;

export interface Access {
  kind: number;
  word: number;
  value: number;
  expected: number;
  /** Book-keeping for the checks. It happens together with the step before it, and no thread can come between. */
  ghost: boolean;
  /** Made at the user's stack depth, where the stack can overflow instead. */
  deep: boolean;
}

export class StackOverflow extends Error {}

type Handler = (access: Access) => number;

export class Bus {
  private handler: Handler | undefined;
  private ghost = false;
  private deep = false;
  /** For each view, its first word and the words in one element. */
  private readonly views = new Map<object, [first: number, stride: number]>();
  private readonly atomics = {
    load: (view: object, index: number) => this.atomic(LOAD, view, index),
    store: (view: object, index: number, value: number | bigint) => this.atomic(STORE, view, index, value),
    exchange: (view: object, index: number, value: number) => this.atomic(EXCHANGE, view, index, value),
    add: (view: object, index: number, value: number) => this.atomic(ADD, view, index, value),
    or: (view: object, index: number, value: number) => this.atomic(OR, view, index, value),
    and: (view: object, index: number, value: number) => this.atomic(AND, view, index, value),
    notify: (view: object, index: number) => this.atomic(NOTIFY, view, index),
    compareExchange: (view: object, index: number, expected: number, value: number) =>
      this.atomic(COMPARE_EXCHANGE, view, index, value, expected),
  };

  /** A typed array that starts at word `first`. A 64-bit element is kept in its first word, so it must be small. */
  view<View = Int32Array>(first: number, length: number, { stride = 1, ghost = false } = {}): View {
    const access = (kind: number, key: string | symbol, value: number): number => {
      const index = Number(key);
      if (!(index >= 0 && index < length)) throw new RangeError(`index ${String(key)} is outside shared memory`);
      return this.access(kind, first + index * stride, value, 0, ghost);
    };
    const view = new Proxy(
      {},
      {
        get: (_, key) => access(LOAD, key, 0),
        set: (_, key, value) => {
          access(STORE, key, value);
          return true;
        },
      },
    );
    this.views.set(view, [first, stride]);
    return view as View;
  }

  isView(object: object): boolean {
    return this.views.has(object);
  }

  /** `Atomics.waitAsync`. If true, the thread's `waiter` word is not 0 until a notification. */
  waitAsync(view: Int32Array, index: number, expected: number): boolean {
    return this.atomic(WAIT, view, index, 0, expected) === 1;
  }

  /** `Atomics.wait`. True if the thread had to wait, and has been woken since. */
  wait(view: Int32Array, index: number, expected: number): boolean {
    if (!this.waitAsync(view, index, expected)) return false;
    this.atomic(RESUME, view, index);
    return true;
  }

  /** Lets a check look at shared memory without taking a step. */
  observe<Result>(look: () => Result): Result {
    const before = this.ghost;
    this.ghost = true;
    try {
      return look();
    } finally {
      this.ghost = before;
    }
  }

  /** Runs code in which any step may throw a `StackOverflow` instead. False if one did. */
  atUserDepth(code: () => void): boolean {
    this.deep = true;
    try {
      code();
      return true;
    } catch (error) {
      if (error instanceof StackOverflow) return false;
      throw error;
    } finally {
      this.deep = false;
    }
  }

  /** Runs code with its accesses going to `handler`. */
  connect<Result>(handler: Handler, code: () => Result): Result {
    const real = globalThis.Atomics;
    this.handler = handler;
    globalThis.Atomics = this.atomics as unknown as Atomics;
    try {
      return code();
    } finally {
      globalThis.Atomics = real;
      this.handler = undefined;
    }
  }

  private atomic(kind: number, view: object, index: number, value: number | bigint = 0, expected = 0): number {
    const place = this.views.get(view);
    if (!place || !Number.isInteger(index)) throw new RangeError(`index ${index} is outside shared memory`);
    return this.access(kind, place[0] + index * place[1], Number(value), expected, false);
  }

  private access(kind: number, word: number, value: number, expected: number, ghost: boolean): number {
    if (!this.handler) throw new Error('Shared memory was touched outside a turn');
    return this.handler({
      kind,
      word,
      value: value | 0,
      expected: expected | 0,
      ghost: ghost || this.ghost,
      deep: this.deep,
    });
  }
}

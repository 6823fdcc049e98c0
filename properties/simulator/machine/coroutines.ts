/**
 * What the code that `build/rewrite.ts` prints needs at run time.
 *
 * A rewritten function is still an ordinary function, which carries its generator as `coroutine`. A rewritten caller
 * delegates to that generator. Any other caller, such as a getter or `Array.prototype.map`, runs it to its end, and the
 * thread is pinned meanwhile: it cannot be suspended.
 */
export type Coroutine<Result = unknown> = Generator<unknown, Result, unknown>;
type Body = (this: unknown, ...args: never[]) => Coroutine;
type Callable = ((this: unknown, ...args: unknown[]) => unknown) & { coroutine?: Body; relay?: Callable };

/** What a coroutine yields to the scheduler. */
export const $SWITCH = Symbol('switch');
/** No scenario comes near this many turns of loops, so code that passes it will never end. */
const MOST_LOOPS = 5_000_000;
const { call, apply } = Function.prototype;
const { findLast } = Array.prototype;

export const processor = {
  /** The shared accesses and clock readings of this run, which are also what makes its time pass. */
  steps: 0,
  /** The step at which the running thread gives way. */
  switchAt: 0,
  pins: 0,
  loops: 0,
  onEndlessLoop(): void {},
};

let latest: unknown = $SWITCH;

export function $due(): boolean {
  return ++processor.steps >= processor.switchAt && processor.pins === 0;
}

export function $loop(): void {
  if (++processor.loops < MOST_LOOPS) return;
  processor.onEndlessLoop();
  throw new Error('A loop does not end');
}

/** Calls a function. If it has been rewritten, the result is its coroutine, which has yet to run. */
export function $call(self: unknown, callee: Callable, ...args: unknown[]): unknown {
  const body = callee.coroutine;
  if (body !== undefined) {
    latest = body.apply(self, args as never[]);
    return latest;
  }
  if (callee.relay !== undefined) return callee.relay(...args);
  if (callee === call) return $call(args[0], self as Callable, ...args.slice(1));
  if (callee === apply) return $call(args[0], self as Callable, ...((args[1] as unknown[] | undefined) ?? []));
  if (callee === findLast) return $call(undefined, searchBackwards as Callable, self, args[0]);
  return callee.apply(self, args);
}

/** `findLast`, whose callback may block in a join. */
const searchBackwards = $define(function* (list: unknown[], accepts: Callable) {
  for (let index = list.length - 1; index >= 0; index--) {
    const result = $call(undefined, accepts, list[index], index);
    if ($started(result) ? yield* result : result) return list[index];
  }
  return undefined;
});

export function $callMember(self: Record<PropertyKey, Callable>, key: PropertyKey, ...args: unknown[]): unknown {
  return $call(self, self[key], ...args);
}

/** Whether what `$call` has just returned is a coroutine. */
export function $started(result: unknown): result is Coroutine {
  return result === latest;
}

export function $define<Args extends unknown[], Result>(
  body: (this: never, ...args: Args) => Coroutine<Result>,
): (...args: Args) => Result {
  function pinned(this: unknown, ...args: Args): Result {
    processor.pins++;
    try {
      return body.apply(this as never, args).next().value as Result;
    } finally {
      processor.pins--;
    }
  }
  pinned.coroutine = body;
  return pinned;
}

/** A function that only passes on what `$call` gives. V8 takes microseconds to start each new generator function. */
export function $relay(relay: Callable): Callable {
  function pinned(...args: unknown[]): unknown {
    processor.pins++;
    try {
      const result = relay(...args);
      return $started(result) ? result.next().value : result;
    } finally {
      processor.pins--;
    }
  }
  pinned.relay = relay;
  return pinned;
}

export function $methods(
  owner: Record<PropertyKey, unknown>,
  name: PropertyKey,
  define: (body: Body) => unknown,
): void {
  owner[name] = define(owner[name] as Body);
}

export function $bind(target: Callable, self: unknown, ...args: unknown[]): unknown {
  return $relay((...rest) => $call(self, target, ...args, ...rest));
}

/** The object of a function that was a generator to begin with. Its own values go to its caller, and switches past it. */
class Iteration {
  private readonly inner: Coroutine;

  constructor(inner: Coroutine) {
    this.inner = inner;
  }

  [Symbol.iterator](): this {
    return this;
  }

  static {
    Object.defineProperty(Iteration.prototype, Symbol.toStringTag, { value: 'Generator' });
    for (const method of ['next', 'throw', 'return'] as const) {
      const resume = $define(function* (this: Iteration, value: unknown) {
        let result = this.inner[method](value);
        for (; result.value === $SWITCH; result = this.inner.next()) yield $SWITCH;
        return result;
      });
      Object.assign(Iteration.prototype, { [method]: resume });
    }
  }
}

export function $generator(body: Body): unknown {
  return function (this: unknown, ...args: never[]): Iteration {
    return new Iteration(body.apply(this, args));
  };
}

/** Gives way at once. */
export const suspend = $define(function* () {
  if (processor.pins > 0) throw new Error('The simulator cannot block a thread inside a getter or a built-in function');
  yield $SWITCH;
});

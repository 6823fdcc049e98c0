import fc from 'fast-check';
import type { PoolOptions, RunOptions } from 'skua';

/** `stall` gives way once its lease has expired; `hang` has to be terminated. */
export type Fault = 'throw' | 'exit' | 'stall' | 'hang';

/** One call of `run`, and what is done to the pool just after it. */
export interface Step {
  payload: unknown;
  /** Whether the input also holds a `KeyObject`, which only Node can clone, and so goes by port. */
  byPort: boolean;
  /** The input also holds a view on shared memory: on a buffer that other calls use too, or on one of its own. */
  view: 'common' | 'own' | undefined;
  /** The input also holds a transferred buffer, which is small enough to be copied or large enough to be moved. */
  transfers: 'copied' | 'moved' | undefined;
  /** The input also holds the scenario's shared value, which may be captured anew before the call or unshared after it. */
  shares: 'as it is' | 'anew' | 'for the last time' | undefined;
  /** Whether the call has an `onProgress`. */
  listens: boolean;
  /** Makes the task async. */
  napMs: number | undefined;
  /** What each of the first attempts meets. */
  faults: Fault[];
  options: RunOptions;
  /** The call is aborted this long after it is made. */
  abortAfterMs: number | undefined;
  after: 'kill' | 'turn' | 'block' | undefined;
}

export interface Scenario {
  options: PoolOptions;
  /** Whether the pool has a `context`, which is each call's position. */
  captures: boolean;
  steps: Step[];
  /** How the run ends once the last call is made. */
  ending: 'idle' | 'close' | 'destroy';
}

/** Absent but for one time in `odds`. Shrinks to absent. */
function sometimes<Value>(odds: number, arbitrary: fc.Arbitrary<Value>): fc.Arbitrary<Value | undefined> {
  return fc.oneof(
    { withCrossShrink: true },
    { arbitrary: fc.constant(undefined), weight: odds - 1 },
    { arbitrary, weight: 1 },
  );
}

/** Leaves out what is `undefined`, so that a counter-example shows only what matters. */
function sparse<Shape extends object>(model: { [Key in keyof Shape]: fc.Arbitrary<Shape[Key]> }): fc.Arbitrary<Shape> {
  return fc
    .record(model)
    .map((record) => Object.fromEntries(Object.entries(record).filter(([, value]) => value !== undefined)) as Shape);
}

const between = (min: number, max: number) => fc.integer({ min, max });

const poolOptions = sparse<PoolOptions>({
  threads: between(1, 3),
  concurrency: sometimes(2, between(2, 4)),
  minThreads: sometimes(4, between(0, 1)),
  idleTimeoutMs: sometimes(2, between(0, 10)),
  groups: sometimes(3, fc.constant({ side: { concurrency: 2 } })),
  maxAttempts: sometimes(3, between(1, 6)),
  retryOnError: sometimes(2, fc.constant(true)),
  leaseMs: sometimes(5, between(1, 50)),
  maxQueue: sometimes(6, between(0, 30)),
  maxQueueBytes: sometimes(8, between(0, 2000)),
  highWaterMark: sometimes(3, between(0, 10)),
  maxKeys: sometimes(4, between(0, 2)),
  dedupWindowMs: sometimes(4, between(0, 10)),
  maxDeadLetters: sometimes(4, between(0, 2)),
  recycle: sometimes(6, fc.record({ afterTasks: between(10, 30) })),
  retryBudget: sometimes(3, fc.constantFrom(false as const, { minPerSecond: 200 })),
  graceMs: between(0, 30),
  backoff: fc.record({ initialMs: between(0, 3) }),
});

const runOptions = sparse<RunOptions>({
  priority: sometimes(3, fc.constantFrom('high', 'normal', 'low')),
  affinity: sometimes(3, fc.constantFrom('a', 'b', 1)),
  key: sometimes(6, fc.constantFrom('k', 'l', 'm')),
  group: sometimes(5, fc.constant('side')),
  delayMs: sometimes(8, between(1, 20)),
  deadlineMs: sometimes(12, between(1, 200)),
  timeoutMs: sometimes(12, between(1, 30)),
  maxAttempts: sometimes(5, between(1, 2)),
  retryOnError: sometimes(8, fc.boolean()),
});

// A death costs a thread's start, so the faults that cause none are the commoner.
const fault = fc.constantFrom<Fault>('throw', 'throw', 'throw', 'stall', 'stall', 'exit', 'exit', 'hang');

const step = sparse<Step>({
  payload: fc.oneof(fc.integer(), fc.string(), fc.uint8Array(), fc.array(fc.double(), { maxLength: 3 })),
  byPort: sometimes(8, fc.constant(true)).map(Boolean),
  view: sometimes(6, fc.constantFrom('common', 'own')),
  transfers: sometimes(8, fc.constantFrom('copied', 'moved')),
  shares: sometimes(5, fc.constantFrom('as it is', 'as it is', 'anew', 'for the last time')),
  listens: sometimes(6, fc.constant(true)).map(Boolean),
  napMs: sometimes(3, between(0, 8)),
  faults: sometimes(8, fc.array(fault, { minLength: 1, maxLength: 3 })).map((faults) => faults ?? []),
  options: sometimes(2, runOptions).map((options) => options ?? {}),
  abortAfterMs: sometimes(12, between(0, 30)),
  after: sometimes(4, fc.constantFrom('turn', 'turn', 'turn', 'turn', 'turn', 'block', 'kill')),
});

export const scenarios: fc.Arbitrary<Scenario> = fc.record({
  options: poolOptions,
  captures: sometimes(4, fc.constant(true)).map(Boolean),
  steps: fc.array(step, { minLength: 1, maxLength: 60, size: 'max' }),
  ending: fc.constantFrom('idle', 'idle', 'idle', 'close', 'close', 'destroy'),
});

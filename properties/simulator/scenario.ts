/** What one run of the simulator does, as plain data, and how fast-check makes it up. Each first choice is the simplest. */
import fc from 'fast-check';
import type { Hardware } from './machine/machine.js';

const pick = fc.constantFrom;
/** Mostly the first of the values. */
const seldom = <const Value>(usual: Value, ...others: Value[]): fc.Arbitrary<Value> =>
  pick(...new Array<Value>(3 * others.length).fill(usual), ...others);
const rarely = <const Value>(usual: Value, ...others: Value[]): fc.Arbitrary<Value> =>
  pick(...new Array<Value>(9 * others.length).fill(usual), ...others);
const record = <Shape>(shape: { [Key in keyof Shape]: fc.Arbitrary<Shape[Key]> }): fc.Arbitrary<Shape> =>
  fc.record(shape, { noNullPrototype: true }) as fc.Arbitrary<Shape>;
/** Like `fc.oneof`, but a failure shrinks towards the earlier kinds. */
const oneOf = <const Kinds extends [number, fc.Arbitrary<unknown>][]>(...kinds: Kinds) =>
  fc.oneof(
    { withCrossShrink: true },
    ...kinds.map(([weight, arbitrary]) => ({ weight, arbitrary })),
  ) as Kinds[number][1] extends fc.Arbitrary<unknown> ? fc.Arbitrary<ValueOf<Kinds[number][1]>> : never;
type ValueOf<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never;

const limits = {
  maxAttempts: seldom<number | undefined>(undefined, 1, 2),
  leaseMs: seldom<number | undefined>(undefined, 10, 60),
  timeoutMs: seldom<number | undefined>(undefined, 10, 60),
  retryOnError: seldom<boolean | 'asks' | 'refuses' | undefined>(undefined, true, true, 'asks', 'refuses'),
};

/** What goes wrong in one start of a task. */
const mishap = pick(
  'throws',
  'exits',
  'hangs',
  'heeds',
  'crashes',
  'throwsLater',
  'native',
  'unsendable',
  'asksForRetry',
);
export type Mishap = ValueOf<typeof mishap>;

/** A number travels in the slot, and a large value by port. The later kinds have a part that is not copied. */
const payload = oneOf(
  [5, pick('number', 'small', 'large')],
  [2, pick('view', 'shared', 'transfer', 'view', 'shared', 'largeTransfer')],
);
export type Payload = ValueOf<typeof payload>;

const call = record({
  do: fc.constant('call' as const),
  method: pick(
    'run',
    'run',
    'run',
    'run',
    'run',
    'run',
    'chain',
    'keyed',
    'map',
    'stream',
    'range',
    'reduce',
    'broadcast',
    'iterate',
    'iterate',
  ),
  count: pick(1, 1, 1, 1, 1, 2, 2, 2, 3, 3, 6, 20),
  input: payload,
  result: payload,
  isAsync: fc.boolean(),
  ms: pick(0, 0, 0.05, 1, 8, 30),
  /** They befall the first starts of one of the call's jobs, or with `isPoison` the last befalls every later start too. */
  mishaps: oneOf([1, fc.constant<Mishap[]>([])], [1, fc.array(mishap, { minLength: 1, maxLength: 3 })]),
  isPoison: seldom(false, true),
  heartbeats: seldom(false, true),
  reports: seldom(0, 1, 5),
  children: seldom(0, 1, 3),
  host: rarely<'answers' | 'callsPool' | undefined>(undefined, 'answers', 'callsPool'),
  /** What the reader of a generator does after each value. */
  reader: pick('reads', 'reads', 'dawdles', 'leaves'),
  abortAfterMs: seldom<number | 'claim' | undefined>(undefined, 0, 'claim', 'claim', 0.5, 5, 40),
  options: record({
    ...limits,
    graceMs: rarely<number | undefined>(undefined, 2),
    deadlineMs: rarely<number | undefined>(undefined, 2, 40),
    delayMs: rarely<number | undefined>(undefined, 5),
    priority: seldom<'high' | 'low' | undefined>(undefined, 'high', 'low'),
    affinity: seldom<number | undefined>(undefined, 0, 1),
    group: rarely<'other' | undefined>(undefined, 'other'),
  }),
});
export type CallPlan = ValueOf<typeof call>;

const worker = fc.nat(3);
const afterSteps = oneOf([2, fc.nat(40)], [1, fc.nat(400)]);
const action = oneOf(
  [30, call],
  [7, record({ do: pick('kill', 'kill', 'kill', 'kill', 'kill', 'killAndLinger'), worker, afterSteps })],
  [9, record({ do: pick('stall', 'stallMain'), worker, afterSteps, ms: pick(0.3, 3, 3, 12, 12, 70, 70, 700) })],
  [2, record({ do: pick('killWorker'), worker })],
  [5, record({ do: pick('abort', 'abort', 'replay', 'replay', 'discard', 'ready', 'idle', 'started', 'stats') })],
  [3, record({ do: pick('sticky') })],
  [1, record({ do: pick('failStarts'), count: pick(1, 3, 12) })],
  [1, record({ do: pick('close', 'closeSoon', 'destroy') })],
);
export type Action = ValueOf<typeof action>;

/** The places where the pool runs its user's code. */
const cue = pick(
  'redelivery',
  'deadLetter',
  'workerExit',
  'progress',
  'retryOnError',
  'getter',
  'observer',
  'host',
  'settled',
  'drain',
);
export type Cue = ValueOf<typeof cue>;

export const scenarios = record({
  script: fc.array(record({ afterMs: pick(0, 0, 0, 0.05, 0.5, 4, 30, 200), action }), {
    minLength: 1,
    maxLength: 10,
    size: 'max',
  }),
  /** Each is done once, from inside the first callback of its kind. */
  reactions: fc.array(record({ cue, action }), { maxLength: 4 }),
  pool: record({
    threads: pick(1, 2, 2, 3),
    concurrency: pick(1, 1, 2, 3, 6),
    ...limits,
    graceMs: pick(50, 5, 0),
    backoff: pick({ initialMs: 0 }, { initialMs: 8 }, { initialMs: 8, jitter: 'none' as const }),
    retryBudget: seldom<false | { ratio: number; minPerSecond: number }>(
      false,
      { ratio: 0.2, minPerSecond: 1 },
      { ratio: 0, minPerSecond: 0 },
    ),
    minThreads: seldom<number | undefined>(undefined, 0, 1),
    idleTimeoutMs: pick(Infinity, 20),
    maxQueue: rarely<number | undefined>(undefined, 0, 4),
    highWaterMark: seldom<number | undefined>(undefined, 1),
    maxDeadLetters: seldom(10, 1),
    recycle: rarely<{ afterTasks: number } | undefined>(undefined, { afterTasks: 1 }, { afterTasks: 3 }),
  }),
  /** How likely a thread is to be held up after each claim, ack or the like. */
  hiccups: pick(0, 0.1, 0.4),
  isObserved: seldom(false, true),
  hasContext: seldom(false, true),
  /** Whether the script waits for the threads to load. */
  startsWarm: pick(true, true, false),
  memory: record({ spareSlots: pick(0, 8), bytes: pick(1024, 256) }),
  hardware: record<Hardware>({
    seed: fc.noShrink(fc.integer()),
    cores: pick(2, 8),
    stepMs: pick(0.002, 0.0005, 0.01),
    slice: pick(200, 30, 8, 3),
  }),
});
export type Scenario = ValueOf<typeof scenarios>;

/** Checks piscina's options with piscina's messages, and fills in their defaults. */
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { FixedQueue } from './queues.js';
import type { FilledOptions, Options, TaskQueue } from './types.js';

type Accepts = (value: unknown) => boolean;

const atLeast =
  (least: number): Accepts =>
  (value) =>
    typeof value === 'number' && value >= least;
const isBoolean: Accepts = (value) => typeof value === 'boolean';
const isObject: Accepts = (value) => typeof value === 'object' && value !== null;
const isStringOrNull: Accepts = (value) => typeof value === 'string' || value === null;

function isTaskQueue(value: unknown): boolean {
  const queue = value as TaskQueue;
  return (
    isObject(queue) &&
    'size' in queue &&
    [queue.shift, queue.remove, queue.push].every((method) => typeof method === 'function')
  );
}

/** What each option accepts, and the end of piscina's message when it does not. */
const CHECKS: [keyof Options, Accepts, string][] = [
  ['filename', isStringOrNull, 'must be a string or null'],
  ['name', isStringOrNull, 'must be a string or null'],
  ['minThreads', atLeast(0), 'must be a non-negative integer'],
  ['maxThreads', atLeast(1), 'must be a positive integer'],
  ['idleTimeout', atLeast(0), 'must be a non-negative integer'],
  ['maxQueue', (value) => value === 'auto' || atLeast(0)(value), 'must be a non-negative integer'],
  ['concurrentTasksPerWorker', atLeast(1), 'must be a positive integer'],
  [
    'atomics',
    (value) => [null, 'sync', 'async', 'disabled'].includes(value as string),
    'should be a value of sync, sync or disabled.',
  ],
  ['resourceLimits', isObject, 'must be an object'],
  ['taskQueue', isTaskQueue, 'must be a TaskQueue object'],
  [
    'niceIncrement',
    atLeast(process.platform === 'win32' ? -Infinity : 0),
    'must be a non-negative integer on Unix systems',
  ],
  ['trackUnmanagedFds', isBoolean, 'must be a boolean value'],
  ['closeTimeout', atLeast(0), 'must be a non-negative integer'],
  [
    'loadBalancer',
    (value) => typeof value === 'function' && value.length > 0,
    'must be a function with at least two args',
  ],
  ['workerHistogram', isBoolean, 'must be a boolean'],
  ['stricterFIFO', isBoolean, 'must be a boolean'],
  ['maxAttempts', (value) => atLeast(1)(value) && Math.floor(value as number) === value, 'must be a positive integer'],
];

/** The own properties that are not `undefined`, on an object that nothing added to `Object.prototype` can reach. */
export function ownOptions<Given extends object>(given: Given): Given {
  const own = Object.create(null);
  for (const [key, value] of Object.entries(given ?? {})) if (value !== undefined) own[key] = value;
  return own;
}

export function checkOptions(options: Options): void {
  for (const [name, accepts, demand] of CHECKS) {
    if (name in options && !accepts(options[name])) throw new TypeError(`options.${name} ${demand}`);
  }
  if ((options.minThreads ?? 0) > (options.maxThreads ?? Infinity)) {
    throw new RangeError('options.minThreads and options.maxThreads must not conflict');
  }
}

export function pathOf(filename: string): string {
  return filename.startsWith('file:') ? fileURLToPath(filename) : filename;
}

export function fillOptions(given: Options): FilledOptions {
  const cores = availableParallelism();
  const maxThreads = given.maxThreads ?? Math.max(cores * 1.5, given.minThreads ?? 0);
  const defaults = {
    minThreads: Math.min(Math.max(Math.floor(cores / 2), 1), maxThreads),
    maxThreads,
    idleTimeout: 0,
    concurrentTasksPerWorker: 1,
    atomics: 'sync',
    taskQueue: new FixedQueue(),
    niceIncrement: 0,
    trackUnmanagedFds: true,
    closeTimeout: 30_000,
    recordTiming: true,
    stricterFIFO: false,
    workerHistogram: false,
    maxAttempts: 1,
  };
  return Object.assign(Object.create(null), defaults, given, {
    filename: given.filename ? pathOf(given.filename) : null,
    name: given.name ?? 'default',
    maxQueue: given.maxQueue === 'auto' ? maxThreads ** 2 : (given.maxQueue ?? Infinity),
  });
}

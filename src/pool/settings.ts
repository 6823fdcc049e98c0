/** Checks the options of `createPool`, and fills in their defaults. */
import { SHARE_ENV, type WorkerOptions } from 'node:worker_threads';
import type { ErrorClass, PoolOptions } from '../api/pool-types.js';
import {
  anything,
  type Check,
  callable,
  check,
  checkOptions,
  checks,
  fields,
  finite,
  invalidOption,
  isRecord,
  list,
  mustBe,
  notNegative,
  positive,
  record,
  recordOf,
  whole,
} from '../options/checks.js';
import { usableCores } from '../platform/cores.js';
import { MAX_CELLS } from '../protocol/memory/slot.js';
import { ATTEMPT_CHECKS, DEFAULT_POLICY, type Policy, policyOf } from '../retry/policy.js';
import { EXTENSION, type ExtensionOptions, type PoolSettings } from './extension.js';
import { moduleUrl } from './module-url.js';
import { MAX_NESTING } from './threads/group-memory.js';

/** In all groups together. */
const MAX_THREADS = 512;
/** `threads` times `concurrency`, in one group. */
const MAX_IN_FLIGHT = 65_536;
/** What `nice: true` stands for, as in the command of that name. */
const USUAL_NICE = 10;
const HIGH_WATER_MARK_PER_THREAD = 1024;

export interface GroupSettings {
  name: string | undefined;
  threads: number;
  minThreads: number;
  concurrency: number;
  hasHost: boolean;
  nice: number;
  firstWorkerId: number;
  workerOptions: WorkerOptions;
}

/** A pool's options, checked, with the defaults filled in. */
export interface Settings extends PoolSettings {
  module: string;
  cores: number;
  groups: GroupSettings[];
  policy: Policy;
  host: object | undefined;
  idleTimeoutMs: number;
  maxQueue: number;
  maxQueueBytes: number;
  highWaterMark: number;
  graceMs: number;
  dedupWindowMs: number;
  maxKeys: number;
  maxDeadLetters: number;
  recycleAfterTasks: number;
  recycleHeapBytes: number;
  errorClasses: readonly ErrorClass[];
  extension: ExtensionOptions;
}

const threads = whole(1, MAX_THREADS);
const concurrency = whole(1, MAX_CELLS);
const nice = check(
  'true, false or a whole number from 0 to 19',
  (value) => typeof value === 'boolean' || whole(0, 19).accepts(value),
);
const budgetFields = fields({ ratio: finite, minPerSecond: finite });
const resourceLimits = fields({
  maxYoungGenerationSizeMb: positive,
  maxOldGenerationSizeMb: positive,
  codeRangeSizeMb: notNegative,
  stackSizeMb: positive,
});

const errorClasses: Check = (value, name) => {
  list(value, name);
  const names = new Set<string>();
  for (const [index, each] of (value as unknown[]).entries()) {
    if (typeof each !== 'function' || each.name === '' || !isErrorClass(each)) {
      throw mustBe(`${name}[${index}]`, 'a named class that extends Error', each);
    }
    if (names.has(each.name)) throw invalidOption(`${name} has two classes named ${each.name}`);
    names.add(each.name);
  }
};

/** This goes by name, since Jest gives a test an `Error` other than Node's own. */
function isErrorClass({ prototype }: { prototype?: object }): boolean {
  for (let each = prototype; each; each = Object.getPrototypeOf(each))
    if (each.constructor?.name === 'Error') return true;
  return false;
}

const POOL_CHECKS = checks({
  ...ATTEMPT_CHECKS,
  threads,
  minThreads: whole(0, MAX_THREADS),
  idleTimeoutMs: notNegative,
  concurrency,
  nice,
  groups: recordOf(fields({ threads, concurrency, nice, workerData: anything, resourceLimits })),
  maxQueue: whole(0),
  maxQueueBytes: notNegative,
  highWaterMark: whole(0),
  retryBudget: (value, name) => {
    if (value !== false && !isRecord(value)) throw mustBe(name, 'false or an object', value);
    if (value !== false) budgetFields(value, name);
  },
  graceMs: notNegative,
  dedupWindowMs: notNegative,
  maxKeys: whole(0),
  maxDeadLetters: whole(0),
  staleAfterMs: recordOf(positive),
  recycle: fields({ afterTasks: whole(1), heapMb: positive }),
  errorClasses,
  context: (value, name) => callable((value as PoolOptions['context'])?.capture, `${name}.capture`),
  host: record,
  workerData: anything,
  resourceLimits,
  env: check('an object or SHARE_ENV', (value) => isRecord(value) || value === SHARE_ENV),
  argv: list,
  execArgv: list,
} satisfies Record<keyof PoolOptions, Check>);

function groupsOf(options: PoolOptions, extension: ExtensionOptions, cores: number): GroupSettings[] {
  const { workerData, resourceLimits, env, argv, execArgv, minThreads, concurrency = 1, nice = false } = options;
  const threads = options.threads ?? Math.max(Math.min(cores, MAX_THREADS), minThreads ?? 0);
  if (minThreads !== undefined && minThreads > threads) {
    throw invalidOption(`minThreads (${minThreads}) must not be more than threads (${threads})`);
  }
  let total = 0;
  const named = Object.entries(options.groups ?? {});
  const groups = [[undefined, { threads }] as const, ...named].map(([name, given]): GroupSettings => {
    const group = { threads: 1, concurrency, nice, workerData, resourceLimits };
    for (const [key, value] of Object.entries(given)) if (value !== undefined) Object.assign(group, { [key]: value });
    if (group.threads * group.concurrency > MAX_IN_FLIGHT) {
      throw invalidOption(`threads times concurrency must be at most ${MAX_IN_FLIGHT}`);
    }
    if (options.host !== undefined && group.concurrency > MAX_CELLS - MAX_NESTING) {
      throw invalidOption(`With host, concurrency must be at most ${MAX_CELLS - MAX_NESTING}`);
    }
    total += group.threads;
    return {
      name,
      threads: group.threads,
      minThreads: name === undefined ? (minThreads ?? threads) : group.threads,
      concurrency: group.concurrency,
      hasHost: options.host !== undefined,
      nice: group.nice === true ? USUAL_NICE : Number(group.nice),
      firstWorkerId: total - group.threads,
      workerOptions: {
        env,
        argv,
        execArgv,
        workerData: group.workerData,
        resourceLimits: group.resourceLimits,
        ...extension.workerOptions,
      },
    };
  });
  if (total > MAX_THREADS) throw invalidOption(`threads and groups add up to ${total} threads, over ${MAX_THREADS}`);
  return groups;
}

export function settingsOf(module: unknown, options: PoolOptions = {}): Settings {
  checkOptions(options, POOL_CHECKS);
  const extension = (options as { [EXTENSION]?: ExtensionOptions })[EXTENSION] ?? {};
  const cores = usableCores();
  const groups = groupsOf(options, extension, cores);
  const policy = policyOf(DEFAULT_POLICY, options);
  const { retryBudget = {}, maxQueue = 2 ** 21, recycle } = options;
  const allThreads = groups.reduce((sum, group) => sum + group.threads, 0);
  return {
    ...policy,
    policy,
    module: moduleUrl(module),
    cores,
    groups,
    idleTimeoutMs: options.idleTimeoutMs ?? Infinity,
    maxQueue,
    maxQueueBytes: options.maxQueueBytes ?? 2 ** 31,
    highWaterMark: options.highWaterMark ?? Math.min(HIGH_WATER_MARK_PER_THREAD * allThreads, Math.floor(maxQueue / 2)),
    retryBudget: retryBudget && { ratio: retryBudget.ratio ?? 0.2, minPerSecond: retryBudget.minPerSecond ?? 10 },
    graceMs: options.graceMs ?? 1000,
    dedupWindowMs: options.dedupWindowMs ?? 60_000,
    maxKeys: options.maxKeys ?? 100_000,
    maxDeadLetters: options.maxDeadLetters ?? 1000,
    staleAfterMs: { ...options.staleAfterMs },
    recycleAfterTasks: recycle?.afterTasks ?? Infinity,
    recycleHeapBytes: (recycle?.heapMb ?? Infinity) * 2 ** 20,
    context: options.context,
    errorClasses: [...(options.errorClasses ?? [])],
    host: options.host,
    extension,
  };
}

import { availableParallelism } from 'node:os';
import { SHARE_ENV } from 'node:worker_threads';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createPool, SkuaError } from '../index.js';
import { cpuQuota, usableCores } from '../platform/cores.js';
import { fixture, folderWith, rejection, startPool } from './fixtures/harness.js';

const NUMBERS_OF_BOTH = ['leaseMs', 'timeoutMs', 'maxAttempts', 'backoff.initialMs', 'backoff.factor', 'backoff.maxMs'];
const POOL_NUMBERS = [
  ...NUMBERS_OF_BOTH,
  ...['threads', 'minThreads', 'idleTimeoutMs', 'concurrency', 'maxQueue', 'maxQueueBytes', 'highWaterMark', 'graceMs'],
  ...['dedupWindowMs', 'maxKeys', 'maxDeadLetters', 'retryBudget.ratio', 'retryBudget.minPerSecond'],
  ...['staleAfterMs.echo', 'recycle.afterTasks', 'recycle.heapMb', 'groups.io.threads', 'groups.io.concurrency'],
  ...['resourceLimits.maxOldGenerationSizeMb', 'groups.io.resourceLimits.stackSizeMb'],
];
const NOT_AMOUNTS = [-1, Number.NaN, '5', null, true, 5n];

/** `{ a: { b: value } }` for 'a.b'. */
const nested = (path: string, value: unknown) => path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value);

function refusal(options: unknown, module: unknown = fixture('tasks.js')) {
  try {
    const pool = createPool(module as URL, options as never);
    onTestFinished(() => pool.destroy());
  } catch (error) {
    return error;
  }
  return 'accepted';
}

const naming = (text: string) => ({ code: 'SKUA_INVALID_OPTION', message: expect.stringContaining(text) });

describe('createPool', () => {
  test.each(POOL_NUMBERS)('refuses by name a %s that is negative, NaN or no number', (path) => {
    for (const value of NOT_AMOUNTS) expect(refusal(nested(path, value))).toMatchObject(naming(`${path} must be`));
  });

  test.each([
    [{ thread: 2 }, 'no option thread. Did you mean threads?'],
    [{ timeout: 5 }, 'Did you mean timeoutMs?'],
    [{ maxThreads: 2 }, 'no option maxThreads'],
    [{ signal: AbortSignal.abort() }, 'no option signal'],
    [{ backoff: { initial: 5 } }, 'Did you mean backoff.initialMs?'],
    [{ groups: { io: { leaseMs: 5 } } }, 'no option groups.io.leaseMs'],
    [{ threads: 0 }, 'threads must be'],
    [{ threads: 1.5 }, 'threads must be'],
    [{ threads: Infinity }, 'threads must be'],
    [{ threads: 1, minThreads: 2 }, 'minThreads (2) must not be more than threads (1)'],
    [{ threads: 500, groups: { io: { threads: 13 } } }, '513 threads'],
    [{ threads: 17, concurrency: 4096 }, 'threads times concurrency'],
    [{ leaseMs: 0 }, 'leaseMs must be'],
    [{ maxAttempts: 0 }, 'maxAttempts must be'],
    [{ backoff: { jitter: 'half' } }, 'backoff.jitter must be'],
    [{ backoff: 100 }, 'backoff must be'],
    [{ retryOnError: 'yes' }, 'retryOnError must be'],
    [{ retryBudget: true }, 'retryBudget must be'],
    [{ groups: ['io'] }, 'groups must be'],
    [{ context: {} }, 'context.capture must be'],
    [{ env: 'A=1' }, 'env must be'],
    [{ argv: '--flag' }, 'argv must be'],
    [{ execArgv: ['--no-such-flag'] }, 'execArgv'],
    [{ workerData: { callback() {} } }, 'workerData cannot be cloned'],
    [{ threads: 1, groups: { io: { workerData: () => {} } } }, 'workerData cannot be cloned'],
    [null, 'options must be an object'],
    [4, 'options must be an object'],
  ])('refuses %o', (options, text) => {
    const error = refusal(options);
    expect(error).toBeInstanceOf(SkuaError);
    expect(error).toMatchObject(naming(text));
  });

  test.each([null, '', 5, {}])('refuses %j as a module', (module) => {
    expect(refusal({}, module)).toMatchObject(naming('The task module must be'));
  });

  test('takes undefined as not given, and Infinity as no limit', async () => {
    const unset = Object.fromEntries(POOL_NUMBERS.map((path) => [path.split('.')[0], undefined]));
    const limits = 'leaseMs timeoutMs maxAttempts maxQueue maxQueueBytes highWaterMark graceMs dedupWindowMs maxKeys';
    const endless = Object.fromEntries(limits.split(' ').map((name) => [name, Infinity]));
    const pool = startPool({ ...unset, ...endless });
    expect(await pool.run('echo', 1, { key: 'k', deadlineMs: Infinity, signal: undefined })).toBe(1);
    expect(pool.stats().workers).toHaveLength(usableCores());
  });

  test("passes node:worker_threads' options on", async () => {
    const given = {
      workerData: { model: [1, 2] },
      resourceLimits: { maxOldGenerationSizeMb: 77 },
      env: { ONLY: 'this' },
      execArgv: ['--no-deprecation'],
    };
    const seen = await startPool({ ...given, argv: ['--fast', 3] }).run('surroundings');
    expect(seen).toMatchObject(given);
    expect([seen.env, seen.argv.slice(-2)]).toEqual([given.env, ['--fast', '3']]);

    const sharing = startPool({ env: SHARE_ENV });
    await sharing.started();
    process.env.SKUA_SET_LATE = 'seen';
    expect((await sharing.run('surroundings')).env.SKUA_SET_LATE).toBe('seen');
  });
});

test('run never throws: it rejects a bad option by name, and accepts nothing', async () => {
  const pool = startPool({ minThreads: 0 });
  const numbers = [...NUMBERS_OF_BOTH, 'deadlineMs', 'delayMs'];
  const cases = [
    ...numbers.flatMap((path) => NOT_AMOUNTS.map((value) => [nested(path, value), `${path} must be`])),
    [{ delay: 5 }, 'Did you mean delayMs?'],
    [{ threads: 2 }, 'no option threads'],
    [{ delayMs: Infinity }, 'delayMs must be'],
    [{ signal: new AbortController() }, 'signal must be an AbortSignal'],
    [{ priority: 1 }, "priority must be 'high' or 'normal' or 'low'"],
    [{ group: 'gpu' }, 'There is no group "gpu": the pool has no groups'],
    [{ affinity: {} }, 'affinity must be'],
    [{ affinity: Number.NaN }, 'affinity must be'],
    [{ key: 5 }, 'key must be'],
    [{ key: 'k'.repeat(4097) }, 'key must be a string of at most 4096'],
    [{ transfer: new ArrayBuffer(1) }, 'transfer must be'],
    [{ onProgress: true }, 'onProgress must be'],
    [null, 'options must be an object'],
  ];
  for (const [options, text] of cases) {
    expect(await rejection(pool.run('echo', 1, options as never))).toMatchObject(naming(text as string));
  }
  expect(await rejection(pool.close({ timeout: 5 } as never))).toMatchObject(naming('Did you mean timeoutMs?'));
  expect(pool.stats()).toMatchObject({ queued: 0, failed: 0, workers: [] });
});

describe('the default number of threads', () => {
  const v1 = (folder: string, quota: number) => ({
    [`sys/fs/cgroup/${folder}/cpu.cfs_quota_us`]: `${quota}\n`,
    [`sys/fs/cgroup/${folder}/cpu.cfs_period_us`]: '100000\n',
  });

  test.each([
    ['a cgroup v2 container', '0::/\n', { 'sys/fs/cgroup/cpu.max': '200000 100000\n' }, 2],
    ['cgroup v2 with no limit', '0::/\n', { 'sys/fs/cgroup/cpu.max': 'max 100000\n' }, Infinity],
    [
      'a tighter ancestor',
      '0::/pod/app\n',
      { 'sys/fs/cgroup/pod/cpu.max': '150000 100000\n', 'sys/fs/cgroup/pod/app/cpu.max': '800000 100000\n' },
      1.5,
    ],
    ['a cgroup v1 container', '5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n', v1('cpu,cpuacct', 300_000), 3],
    ['cgroup v1 mounted as cpu alone', '4:cpuacct,cpu:/docker/a\n', v1('cpu', 200_000), 2],
    ['cgroup v1 with no limit', '4:cpu:/\n', v1('cpu', -1), Infinity],
    ['a system without cgroups', '', {}, Infinity],
  ])('reads the quota of %s', (_, cgroup, files, quota) => {
    expect(cpuQuota(folderWith({ 'proc/self/cgroup': cgroup, ...files }))).toBe(quota);
  });

  test('is the quota rounded up, within the cores that there are', () => {
    const coresWith = (max: string) =>
      usableCores(folderWith({ 'proc/self/cgroup': '0::/\n', 'sys/fs/cgroup/cpu.max': `${max} 100000\n` }));
    const cores = availableParallelism();
    expect(['10000', '150000', '102400000'].map(coresWith)).toEqual([1, Math.min(2, cores), cores]);
  });
});

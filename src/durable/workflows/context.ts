/** Builds the `wf` that workflow code is given. Each method checks its arguments and issues a command to the replay. */
import { types } from 'node:util';
import { SkuaError } from '../../api/errors.js';
import {
  anything,
  type CheckTable,
  callable,
  check,
  checkValue,
  oneOf,
  orInfinity,
  readOptions,
  whole,
} from '../../options/checks.js';
import { MAX_MAP_ELEMENTS } from '../limits.js';
import { DURATION, NAME, RUN_CHECKS, TIME } from '../options.js';
import { readError, readValue, type Settings, storeValue } from '../records.js';
import type { Claim, StoredEvent } from '../store/contract.js';
import type { StepOptions, WaitOptions, WorkflowContext, WorkflowMapOptions } from '../types.js';
import type { Command } from './command.js';
import { commandRef, SIGNAL } from './log.js';
import { fanOut } from './map.js';
import { Continuation, type Replay } from './replay.js';

const STEP_CHECKS: CheckTable = { ...RUN_CHECKS, delayMs: DURATION, compensate: NAME };
const MAP_CHECKS: CheckTable = {
  ...STEP_CHECKS,
  onError: oneOf('throw', 'collect'),
  concurrency: orInfinity(whole(1, MAX_MAP_ELEMENTS)),
};
const WAIT_CHECKS: CheckTable = { timeoutMs: orInfinity(DURATION), fallback: anything };
const ITERABLE = check('an array or another iterable', (value) => typeof Object(value)[Symbol.iterator] === 'function');
/** A time computed as "then minus now" may have passed already. */
const SLEEP = check('milliseconds, up to 100 years, or a valid Date', (value) =>
  types.isDate(value) ? TIME.accepts(value) : typeof value === 'number' && DURATION.accepts(Math.max(0, value)),
);

type Resolve = (value: never) => void;
type Reject = (error: unknown) => void;

function settleWith(resolve: Resolve, reject: Reject): Command['settle'] {
  return ({ type, data }) => (type === 'completed' ? resolve(readValue(data) as never) : reject(readError(type, data)));
}

function after(ms: number | undefined): Command['timer'] {
  return ms === undefined || ms === Number.POSITIVE_INFINITY ? undefined : (now) => Math.ceil(now + ms);
}

/** The methods need no `this`, so a workflow may take them apart. */
export function createContext(replay: Replay, { id, key, createdAt }: Claim, instance: Settings): WorkflowContext {
  const { deadlineMs: _deadlineMs, delayMs: _delayMs, runAt: _runAt, schedule: _schedule, ...inherited } = instance;
  const occurrences = new Map<string, number>();

  function command(issue: (resolve: Resolve, reject: Reject) => void): Promise<never> {
    const promise = new Promise<never>((resolve, reject) =>
      issue(resolve, (error) => {
        replay.noteRejection(error);
        reject(error);
      }),
    );
    // A call from a timer or a request parks the instance, and must not end the process as well.
    promise.catch(() => {});
    return promise;
  }

  function nextRef(method: string, name: string): string {
    checkValue(`The name given to wf.${method}`, name, NAME);
    const occurrence = (occurrences.get(name) ?? 0) + 1;
    occurrences.set(name, occurrence);
    return commandRef(name, occurrence);
  }

  function runner(type: 'step' | 'child') {
    return (name: string, task: string, input?: unknown, options?: StepOptions) =>
      command((resolve, reject) => {
        let ref = nextRef(type, name);
        checkValue(`The second argument of wf.${type}, the name of what it runs,`, task, NAME);
        const { compensate, ...own } = readOptions(`wf.${type}`, options, STEP_CHECKS);
        const work = {
          input: storeValue(`The input of "${name}"`, input),
          settings: { ...inherited, ...own },
          compensate,
        };
        // Other work must get neither that result nor that `ctx.key`.
        while (replay.matcher.isTaken(ref, { type, task, work })) ref = nextRef(type, name);
        replay.issue({ type, ref, task, work, settle: settleWith(resolve, reject) });
      });
  }

  const map = (name: string, task: string, inputs: Iterable<unknown>, options?: WorkflowMapOptions) =>
    command((resolve, reject) => {
      const ref = nextRef('map', name);
      checkValue('The second argument of wf.map, the name of its task,', task, NAME);
      checkValue('The inputs of wf.map', inputs, ITERABLE);
      const { compensate, onError, concurrency, deadlineMs, ...own } = readOptions('wf.map', options, MAP_CHECKS);
      const stored: Uint8Array[] = [];
      for (const input of inputs) {
        if (stored.push(storeValue(`An input of "${name}"`, input)) <= MAX_MAP_ELEMENTS) continue;
        throw new SkuaError(
          'SKUA_TOO_LARGE',
          `wf.map takes at most ${MAX_MAP_ELEMENTS} inputs. Split them among children.`,
        );
      }
      const settings = { ...inherited, ...own };
      const plan = { ref, task, inputs: stored, settings, compensate, onError, concurrency, timer: after(deadlineMs) };
      fanOut(replay, plan, resolve as (results: unknown[]) => void, reject);
    });

  const memo = (name: string, compute: () => unknown) =>
    command((resolve, reject) => {
      const ref = nextRef('memo', name);
      checkValue('The second argument of wf.memo', compute, callable);
      replay.issue({ type: 'memo', ref, compute, settle: settleWith(resolve, reject) });
    });

  const sleep = (name: string, until: number | Date) =>
    command((resolve) => {
      const ref = nextRef('sleep', name);
      checkValue('The time given to wf.sleep', until, SLEEP);
      const time = Number(until);
      const timer = typeof until === 'number' ? after(Math.max(0, until)) : () => time;
      replay.issue({ type: 'sleep', ref, timer, settle: () => resolve(undefined as never) });
    });

  const waitFor = (name: string, options?: WaitOptions<unknown>) =>
    command((resolve, reject) => {
      const ref = nextRef('waitFor', name);
      const { timeoutMs, fallback } = readOptions('wf.waitFor', options, WAIT_CHECKS);
      const hasFallback = options !== undefined && 'fallback' in options;
      const settle = ({ type, data }: StoredEvent) => {
        if (type === SIGNAL) resolve(readValue(data) as never);
        else if (hasFallback) resolve(fallback as never);
        else reject(new SkuaError('SKUA_TIMEOUT', `No signal "${name}" came within ${timeoutMs} ms.`));
      };
      replay.issue({ type: 'wait', ref, timer: after(timeoutMs), settle });
    });

  const continueAsNew = (input?: unknown) =>
    command((resolve) => {
      const continuation = new Continuation(storeValue('The input of wf.continueAsNew', input));
      replay.meansToContinue = true;
      resolve(continuation as never);
    });

  return {
    id,
    key,
    createdAt,
    step: runner('step'),
    child: runner('child'),
    map,
    memo,
    sleep,
    waitFor,
    continueAsNew,
  } as WorkflowContext;
}

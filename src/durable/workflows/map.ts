/** Carries out `wf.map`: a step for each input, a bounded number at a time, with the results gathered in order. */
import { SkuaError } from '../../api/errors.js';
import type { Settled } from '../../api/pool-types.js';
import { readError, readValue, type Settings } from '../records.js';
import type { StoredEvent } from '../store/contract.js';
import type { Command } from './command.js';
import { elementRef, labelOf } from './log.js';
import type { Replay } from './replay.js';

const DEFAULT_CONCURRENCY = 1000;

export interface MapPlan {
  ref: string;
  task: string;
  inputs: readonly Uint8Array[];
  settings: Settings;
  compensate: string | undefined;
  onError: 'throw' | 'collect' | undefined;
  concurrency: number | undefined;
  timer: Command['timer'];
}

function withIndex(error: unknown, index: number): unknown {
  if (error instanceof Error) Reflect.set(error, 'index', index);
  return error;
}

/** Issues a map's own command, which holds its deadline, and a step for each element as there is room. */
export function fanOut(
  replay: Replay,
  plan: MapPlan,
  resolve: (results: unknown[]) => void,
  reject: (error: unknown) => void,
): void {
  const { ref, task, inputs, settings, compensate, timer, concurrency = DEFAULT_CONCURRENCY } = plan;
  const collects = plan.onError === 'collect';
  const outcomes = new Map<number, Settled<unknown>>();
  const open = new Set<Command>();
  const map: Command = { type: 'map', ref, task, count: inputs.length, timer, settle: expire };
  let issued = 0;

  function abandonRest(): void {
    for (const command of [map, ...open]) replay.abandon(command);
  }

  function late(index: number): Settled<unknown> & { status: 'rejected' } {
    const reason = new SkuaError(
      'SKUA_DEADLINE',
      `"${labelOf(elementRef(ref, index))}" had not finished by the map's deadline.`,
    );
    return { status: 'rejected', reason, index };
  }

  function finish(): void {
    abandonRest();
    const all = inputs.map((_, index) => outcomes.get(index) ?? late(index));
    resolve(collects ? all : all.map((outcome) => (outcome as PromiseFulfilledResult<unknown>).value));
  }

  function fail(error: unknown, index: number): void {
    abandonRest();
    reject(withIndex(error, index));
  }

  function expire(): void {
    const index = inputs.findIndex((_, index) => !outcomes.has(index));
    if (collects) finish();
    else fail(late(index).reason, index);
  }

  function settle(index: number, { type, data }: StoredEvent): void {
    if (type === 'completed') {
      outcomes.set(index, { status: 'fulfilled', value: readValue(data), index });
    } else if (collects) {
      const reason = readError(type, data);
      replay.noteOrigin(reason);
      outcomes.set(index, { status: 'rejected', reason, index });
    }
    if (outcomes.has(index)) advance();
    else fail(readError(type, data), index);
  }

  function advance(): void {
    if (outcomes.size === inputs.length) finish();
    while (issued < inputs.length && open.size < concurrency) {
      const index = issued++;
      const element: Command = {
        type: 'step',
        ref: elementRef(ref, index),
        task,
        work: { input: inputs[index], settings, compensate, map },
        settle(event) {
          open.delete(element);
          settle(index, event);
        },
      };
      open.add(element);
      replay.issue(element);
    }
  }

  if (inputs.length > 0) replay.issue(map);
  advance();
}

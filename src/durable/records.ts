// What the engine keeps in a store's byte fields. Later releases must read all of it: add fields, and change none.

import { createHash } from 'node:crypto';
import { abortError, type FailedAttempt, SkuaError } from '../api/errors.js';
import { deserialize, serialize, serializeFailure } from '../codec/index.js';
import type { Carrier } from './extension.js';
import { MAX_KEY_BYTES, MAX_VALUE_BYTES } from './limits.js';
import type { FinalState, NewRun, RunKind } from './store/contract.js';
import type { HistoryEntry, Limit, StoredRunOptions } from './types.js';

/** A run's `options`. */
export interface Settings extends StoredRunOptions {
  delayMs?: number;
  runAt?: number;
  /** For an element of a map: when the map's deadline passes. */
  deadlineAt?: number;
  /** The schedule that started the run. */
  schedule?: string;
  compensation?: true;
  carrier?: Carrier;
  /** What `context.capture()` gave its caller. */
  context?: Uint8Array;
}

/** What is remembered of a job's or a step's attempts between claims. */
export interface AttemptState {
  /** Attempts that may have started. */
  starts: number;
  /** How many count towards `maxAttempts`, and how the latest of those ended. */
  charged: number;
  failures: FailedAttempt[];
  /** When each of the latest `failures` was charged. The first release did not record it. */
  failedAt?: number[];
  /** Deaths that it shared with other work, and for which nobody has been charged. */
  suspected: number;
  /** The most suspects that it may run among, after a round of them has died. */
  cohort?: number;
  /** It has died alone, and runs alone from then on. */
  guilty: boolean;
  /** The part of the claim's `lost` that the fields above include. */
  lost: number;
  /** The claim that wrote this went on to start an attempt that is charged if the claim is lost. */
  marked: boolean;
  /** When it was last replayed from the dead letters, which is where its deadline then starts. */
  revivedAt?: number;
  /** The latest lines of its history up to then, since the fields above start again. */
  earlier?: JobLine[];
}

/** A line of a job's history, without what the job's row says. */
export type JobLine = Omit<HistoryEntry, 'name' | 'task'>;

/** The bytes of a user's value. `what` names it in the error. */
export function storeValue(what: string, value: unknown, maxBytes = MAX_VALUE_BYTES): Uint8Array {
  const bytes = serialize(value);
  if (bytes.length <= maxBytes) return bytes;
  throw new SkuaError('SKUA_TOO_LARGE', `${what} takes ${bytes.length} bytes, and at most ${maxBytes} can be stored.`);
}

/** The bytes of a thrown value. Never throws. */
export function storeError(error: unknown): Uint8Array {
  const bytes = serializeFailure(error);
  if (bytes.length <= MAX_VALUE_BYTES) return bytes;
  return serializeFailure(new SkuaError('SKUA_TOO_LARGE', `An error of ${bytes.length} bytes was too large to store.`));
}

/** A result of `undefined`, the commonest of all, is stored as no bytes. */
export function storeResult(value: unknown): Uint8Array | undefined {
  return value === undefined ? undefined : storeValue('The result', value);
}

export function readValue(bytes: Uint8Array | undefined): unknown {
  return bytes && deserialize(bytes);
}

/** A stored value for an operator to see. One that is damaged shows as its error, and does not hide the rest of a list. */
export function readValueOrError(bytes: Uint8Array | undefined): unknown {
  try {
    return readValue(bytes);
  } catch (error) {
    return error;
  }
}

export function readError(state: string, outcome: Uint8Array | undefined): unknown {
  return state === 'cancelled' ? abortError() : readValue(outcome);
}

export function readSettings(bytes: Uint8Array | undefined): Settings {
  return (readValue(bytes) ?? {}) as Settings;
}

export function readAttemptState(bytes: Uint8Array | undefined): AttemptState {
  const fresh: AttemptState = {
    starts: 0,
    charged: 0,
    failures: [],
    suspected: 0,
    guilty: false,
    lost: 0,
    marked: false,
  };
  return (readValue(bytes) ?? fresh) as AttemptState;
}

const PRIORITIES = { high: 1, normal: 0, low: -1 } as const;

/** An affinity as a store can hold it. JSON escapes what a database would refuse, and tells `1` from `'1'`. */
export function affinityText(affinity: string | number): string {
  const text = JSON.stringify(affinity);
  return Buffer.byteLength(text) <= MAX_KEY_BYTES ? text : createHash('sha256').update(text).digest('base64');
}

/** A copy with its own fields only, since it goes to the store later. */
function limitOf({ key, concurrency, perSecond }: Limit): Limit {
  return { key, concurrency, perSecond };
}

export function newRun(id: string, kind: RunKind, name: string, input: Uint8Array, settings: Settings): NewRun {
  const run: NewRun = { id, kind, name, input, priority: PRIORITIES[settings.priority ?? 'normal'] };
  // These options of an instance are for its steps: its own code runs wherever the workflow is known.
  if (kind !== 'workflow') {
    if (settings.group !== undefined) run.group = settings.group;
    if (settings.limit !== undefined) run.limit = limitOf(settings.limit);
    if (settings.affinity !== undefined) run.affinity = affinityText(settings.affinity);
  }
  if (settings.delayMs) run.delayMs = Math.ceil(settings.delayMs);
  if (settings.runAt) run.runAt = Math.ceil(settings.runAt);
  if (Object.keys(settings).length > 0) run.options = serialize(settings);
  return run;
}

/** The names of the store's counters. */
export const COUNTERS = {
  redelivered: 'redelivered',
  deadLettered: 'deadLettered',
  ended: (state: FinalState, kind: RunKind, name: string) => `${state}:${kind === 'workflow' ? kind : 'task'}:${name}`,
  scheduleSucceeded: (name: string) => `completed:schedule:${name}`,
};

/** The counters that a run's end raises. */
export function countersOfEnd(
  state: FinalState,
  run: { kind: RunKind; name: string },
  { schedule }: Settings,
): string[] {
  const counters = [COUNTERS.ended(state, run.kind, run.name)];
  if (schedule !== undefined && state === 'completed') counters.push(COUNTERS.scheduleSucceeded(schedule));
  return counters;
}

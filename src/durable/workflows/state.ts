/**
 * What is remembered of an instance between its turns, besides its log. The store keeps it as the run's `attemptState`.
 * Later releases must read it: add fields, and change none.
 */
import { readValueOrError } from '../records.js';
import type { StoredEvent } from '../store/contract.js';
import type { Wait } from '../types.js';
import { CANCEL, UNWIND } from './log.js';

/** A stretch of the log, from the outcome that made the instance fail to the point at which it was tried again. */
export type RetriedRange = readonly [from: number, to: number];

/** The part that each turn passes on to the next. */
export interface LastingState {
  retried?: RetriedRange[];
  /** When it was last retried, which is where its deadline then starts. */
  retriedAt?: number;
  /** The log up to this `seq` was written by a plain function, before the workflow had versions. */
  plainUntil?: number;
  /** Signals that an earlier generation has read lately, whose posts may yet be repeated. */
  recentSignals?: Pick<StoredEvent, 'ref' | 'at'>[];
  /** Whether the store has signals in front of this generation's log. */
  hasBacklog?: true;
}

/** The part that describes the last turn. */
export interface TurnState {
  /** Why it is parked. */
  error?: unknown;
  /** The compensation that has parked it. */
  deadLetterId?: string;
  waitingFor?: Wait[];
  /** How far the log had been read when it parked, or `waitingFor` was written. */
  seq?: number;
  /** Turns in a row that it took by itself and that the process did not survive. */
  deaths?: number;
}

export type InstanceState = LastingState & TurnState;

/** A damaged state has no fields, so that the instance can still be shown, parked and cancelled. */
export function readInstanceState(attemptState: Uint8Array | undefined): InstanceState {
  return (readValueOrError(attemptState) ?? {}) as InstanceState;
}

export function lastingPart(state: InstanceState): LastingState {
  const { error: _error, deadLetterId: _id, waitingFor: _waits, seq: _seq, deaths: _deaths, ...lasting } = state;
  return lasting;
}

export function wasRetried({ seq }: StoredEvent, { retried = [] }: LastingState): boolean {
  return retried.some(([from, to]) => from <= seq && seq <= to);
}

const FAILURES = new Set(['failed', 'cancelled', CANCEL, UNWIND]);

/** Whether this event is a failure that a retry has revoked. It stays in the history, and the code no longer sees it. */
export function isRevoked(event: StoredEvent, state: LastingState): boolean {
  if (event.type === 'elapsed') return state.retried?.some(([from]) => from === event.seq) ?? false;
  return FAILURES.has(event.type) && wasRetried(event, state);
}

// An instance's log. Workflow code issues **commands**. Each gets a **record** in the log when it is carried out, and
// later an **outcome** under the same **ref**. Later releases must read all of this: add to it, and change nothing.

import { randomUUID } from 'node:crypto';
import { readValue, type Settings } from '../records.js';
import type { NewEvent } from '../store/contract.js';

const RECORD_TYPES = ['step', 'child', 'compensation', 'map', 'memo', 'sleep', 'wait'] as const;
export type RecordType = (typeof RECORD_TYPES)[number];

/** The other types of event. `unwind` is the decision to fail, with the error as its data. */
export type OutcomeType = 'completed' | 'failed' | 'cancelled' | 'elapsed' | 'discarded';
export const SIGNAL = 'signal';
export const CANCEL = 'cancel';
export const UNWIND = 'unwind';

/** The data of a record. */
export interface CommandRecord {
  /** The task, or a child's workflow. */
  task?: string;
  /** A map's length. */
  count?: number;
  /** When a sleep, a wait or a map runs out. */
  until?: number;
  /** The run that was started. */
  runId?: string;
  /** All that undoing it takes, so that an instance can be unwound without its code. */
  undo?: { task: string; input: Uint8Array; settings: Settings };
}

export function isRecordType(type: string): type is RecordType {
  return (RECORD_TYPES as readonly string[]).includes(type);
}

export function recordOf(event: NewEvent): CommandRecord {
  return (readValue(event.data) ?? {}) as CommandRecord;
}

// The user's name comes last in every ref, so that no name can be mistaken for another's number.

export function commandRef(name: string, occurrence: number): string {
  return `${occurrence}:${name}`;
}

export function elementRef(mapRef: string, index: number): string {
  return mapRef.replace(':', `.${index}:`);
}

export function compensationRef(ref: string): string {
  return `undo-${ref}`;
}

/** Unique, because a post whose answer was lost is repeated. */
export function signalRef(name: string): string {
  return `${randomUUID()}:${name}`;
}

export function nameIn(ref: string): string {
  return ref.slice(ref.indexOf(':') + 1);
}

/** A ref for people: `poll`, `poll#2`, `pack[0]`. */
export function labelOf(ref: string): string {
  const [, occurrence = '1', index] = /^(?:undo-)?(\d+)(?:\.(\d+))?:/.exec(ref) ?? [];
  return `${nameIn(ref)}${occurrence === '1' ? '' : `#${occurrence}`}${index === undefined ? '' : `[${index}]`}`;
}

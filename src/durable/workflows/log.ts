/**
 * The format of an instance's log. Workflow code issues **commands**. Each gets a **record** in the log when it is
 * carried out, and later an **outcome** under the same **ref**. Later releases must read all of this: add to it, and
 * change nothing.
 */
import { randomUUID } from 'node:crypto';
import { serialize } from '../../codec/index.js';
import { readValue, type Settings } from '../records.js';
import type { NewEvent, NewRun } from '../store/contract.js';

const RECORD_TYPES = ['step', 'child', 'compensation', 'map', 'memo', 'sleep', 'wait'] as const;
export type RecordType = (typeof RECORD_TYPES)[number];

export type OutcomeType = 'completed' | 'failed' | 'cancelled' | 'elapsed' | 'discarded';
export const SIGNAL = 'signal';
export const CANCEL = 'cancel';
/** The decision to fail. Its data is the error, and its ref is the `seq` of the outcome that caused it, if one did. */
export const UNWIND = 'unwind';
/** An operator has asked a failed instance to go on. */
export const RETRY = 'retry';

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
  /** The code asked for it ahead of a step that the history already had, so a deploy has added it. */
  added?: true;
  /**
   * A digest of the input, where the same work may have to be known again: after a failure, for a retry, and in the
   * second round of a loop, in case a deploy renames it.
   */
  digest?: string;
  /** All that undoing it takes, so that an instance can be unwound without its code. */
  undo?: { task: string; input: Uint8Array; settings: Settings };
}

export function isRecordType(type: string): type is RecordType {
  return (RECORD_TYPES as readonly string[]).includes(type);
}

/**
 * Several readers want each record, and each decoding costs a checksum, so an event keeps its own. A symbol is not
 * cloned to the store's thread, and spares the collector the work of a `WeakMap`.
 */
const DECODED = Symbol('decoded record');
type RecordEvent = NewEvent & { [DECODED]?: CommandRecord };

export function recordEvent(type: RecordType, ref: string, record: CommandRecord): RecordEvent {
  return { type, ref, data: serialize(record), [DECODED]: record };
}

export function recordOf(event: RecordEvent): Readonly<CommandRecord> {
  event[DECODED] ??= (readValue(event.data) ?? {}) as CommandRecord;
  return event[DECODED];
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

/** For an element, the ref of its map. */
export function mapRefOf(ref: string): string | undefined {
  return /^\d+\.\d+:/.test(ref) ? ref.replace(/\.\d+:/, ':') : undefined;
}

/** How many commands of its name the code had issued with this one. */
export function occurrenceIn(ref: string): number {
  return Number.parseInt(ref, 10);
}

export function isSecondRound(ref: string): boolean {
  return ref.startsWith('2:');
}

/** One of the waits for a signal's name. */
export interface WaitAddress {
  generation: number;
  occurrence: number;
}

/** The ref is unique, so that a post that is repeated after an outage counts once. */
export function signalRef(name: string, to?: WaitAddress): string {
  return `${randomUUID()}${to ? `/${to.generation}/${to.occurrence}` : ''}:${name}`;
}

/** For a signal that answers one particular wait, that wait. */
export function addressIn(ref: string): WaitAddress | undefined {
  const found = /^[^/:]+\/(\d+)\/(\d+):/.exec(ref);
  return found ? { generation: Number(found[1]), occurrence: Number(found[2]) } : undefined;
}

export function nameIn(ref: string): string {
  return ref.slice(ref.indexOf(':') + 1);
}

/** A ref for people: `poll`, `poll#2`, `pack[0]`. */
export function labelOf(ref: string): string {
  const [, occurrence = '1', index] = /^(?:undo-)?(\d+)(?:\.(\d+))?:/.exec(ref) ?? [];
  return `${nameIn(ref)}${occurrence === '1' ? '' : `#${occurrence}`}${index === undefined ? '' : `[${index}]`}`;
}

/** How operators name a wait: `approval`, `approval#2`, or after three calls of `continueAsNew`, `approval#2@3`. */
export function waitLabel(ref: string, generation: number): string {
  return generation === 0 ? labelOf(ref) : `${labelOf(ref)}@${generation}`;
}

/** A step's `ctx.key`. Refs start again with each generation, and a later step must not pass for a repeat of an earlier one. */
export function stepKey({ id, ref, generation }: NonNullable<NewRun['parent']>): string {
  return `${id}${generation ? `@${generation}` : ''}/${ref}`;
}

/** Describes what workflow code asks for through `wf`, from the call until its outcome is delivered. */
import { hash } from 'node:crypto';
import type { Settings } from '../records.js';
import type { StoredEvent } from '../store/contract.js';
import type { CommandRecord, RecordType } from './log.js';

export interface Command extends Pick<CommandRecord, 'task' | 'count' | 'until' | 'runId' | 'added'> {
  readonly type: RecordType;
  readonly ref: string;
  /** Gives `until` when the command is carried out. */
  timer?(now: number): number;
  /** What a step or a child runs with. An element has its map's deadline. */
  readonly work?: { input: Uint8Array; settings: Settings; compensate: string | undefined; map?: Command };
  compute?(): unknown;
  /** Takes the outcome, or for a wait the signal, to the code. */
  settle(event: StoredEvent): void;
  /** Whether the code had seen a failure or a timeout when it asked. */
  followsFailure?: boolean;
  /** How many outcomes the code had seen when it asked. It is cleared when a retry asks in the code's place. */
  askedAt?: number;
  /**
   * How far into the history the code must have come to ask for it: the `seq` of its own record, or for one that is new
   * or was added by a deploy, the place of the command whose outcome led to it.
   */
  place?: number;
}

export type Described = Pick<Command, 'type' | 'task' | 'count'>;

export function describe({ type, task, count }: Described): string {
  return `a ${type}${task === undefined ? '' : ` of "${task}"`}${count === undefined ? '' : ` over ${count} inputs`}`;
}

export function isSameKind(left: Described, right: Described): boolean {
  return left.type === right.type && left.task === right.task && left.count === right.count;
}

export function digestOf(input: Uint8Array): string {
  return hash('sha256', input, 'base64').slice(0, 16);
}

/** Whether a command asks for the work that a record shows, as far as the record tells. */
export function isSameWork(
  command: Described & Pick<Command, 'work'>,
  record: Described & { digest?: string },
): boolean {
  if (!isSameKind(command, record)) return false;
  return record.digest === undefined || !command.work || record.digest === digestOf(command.work.input);
}

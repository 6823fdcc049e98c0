/** Pairs the commands of a replay with the records of its log, and finds where the code departs from its history. */
import { SkuaError } from '../../api/errors.js';
import type { StoredEvent } from '../store/contract.js';
import { type Command, type Described, describe, isSameKind, isSameWork } from './command.js';
import {
  type CommandRecord,
  commandRef,
  isSecondRound,
  labelOf,
  mapRefOf,
  nameIn,
  type RecordType,
  recordOf,
} from './log.js';

interface Recorded extends Omit<CommandRecord, 'undo'> {
  type: RecordType;
  ref: string;
  seq: number;
  outcome?: StoredEvent;
}

export function nondeterministic(message: string, details?: { cause: unknown }): SkuaError {
  return new SkuaError('SKUA_NONDETERMINISTIC', message, details);
}

function quote(command: Recorded | Command): string {
  return `"${labelOf(command.ref)}", ${describe(command)}`;
}

function hasSideEffects({ type }: Recorded): boolean {
  return type === 'step' || type === 'child' || type === 'map';
}

export class Matcher {
  /** The first mismatch that no later event can mend. */
  conflict: SkuaError | undefined;
  /** For a workflow with versions, the `seq` after which records must come in the order that the code asks for them. */
  readonly #strictAfter: number | undefined;
  /** Commands whose record has not been read. */
  readonly #unrecorded = new Map<string, Command>();
  /** Those of them that the code still wants and that have not been carried out. */
  #new = new Set<Command>();
  /** Records that the code has not asked for yet, oldest first. A step that a deploy has put before them causes that. */
  readonly #unasked = new Map<string, Recorded>();
  /** Records of what the code did about a failure that has since been retried. The code need not ask for them. */
  readonly #optional = new Map<string, Recorded>();
  /** The latest `askedAt` of a recorded command. The turn that recorded it recorded all that had been asked by then. */
  #recordedThrough = -1;

  constructor(strictAfter: number | undefined) {
    this.#strictAfter = strictAfter;
  }

  /** Takes a command from the code, and gives its outcome if the log has had that already. */
  ask(command: Command): StoredEvent | undefined {
    const { ref } = command;
    const optional = this.#optional.get(ref);
    const recorded = optional?.outcome && isSameWork(command, optional) ? optional : this.#unasked.get(ref);
    this.#optional.delete(ref);
    this.#unasked.delete(ref);
    if (recorded) {
      this.#match(command, recorded);
    } else {
      this.#unrecorded.set(ref, command);
      this.#new.add(command);
    }
    return recorded?.outcome;
  }

  /** Whether the code used this ref for other work, when it dealt with a failure that has since been retried. */
  isTaken(ref: string, command: Described & Pick<Command, 'work'>): boolean {
    const optional = this.#optional.get(ref);
    return optional !== undefined && !isSameWork(command, optional);
  }

  /** Takes a record from the log. */
  record(event: StoredEvent, optional: boolean): void {
    const { ref, seq } = event;
    // Every record of a replay passes here, and spreading its fields costs far more than naming them.
    const { task, count, until, runId, added, digest } = recordOf(event);
    const recorded: Recorded = { type: event.type as RecordType, ref, seq, task, count, until, runId, added, digest };
    const command = this.#unrecorded.get(ref);
    if (command && (!optional || isSameWork(command, recorded))) {
      this.#unrecorded.delete(ref);
      this.#new.delete(command);
      this.#recordedThrough = Math.max(this.#recordedThrough, command.askedAt ?? -1);
      this.#match(command, recorded);
    } else if (optional) {
      this.#optional.set(ref, recorded);
    } else if (seq > (this.#strictAfter ?? Number.POSITIVE_INFINITY)) {
      this.conflict ??= nondeterministic(`The history has ${quote(recorded)}, where the code does not ask for it.`);
    } else {
      this.#unasked.set(ref, recorded);
    }
  }

  /** Keeps an outcome for a command that the code may ask for later. */
  keepOutcome(event: StoredEvent): void {
    const recorded = this.#unasked.get(event.ref) ?? this.#optional.get(event.ref);
    if (recorded) recorded.outcome ??= event;
  }

  /** The code has the command's outcome, or no longer wants it. */
  close(command: Command): void {
    this.#new.delete(command);
  }

  /** Forgets a record whose failure has been revoked, so that its command is carried out again. */
  forget(ref: string, command: Command | undefined): void {
    this.#unasked.delete(ref);
    this.#optional.delete(ref);
    if (!command) return;
    command.askedAt = undefined;
    this.#unrecorded.set(ref, command);
    // A map goes before its elements, which take its deadline.
    if (command.type === 'map') this.#new = new Set([command, ...this.#new]);
    else this.#new.add(command);
  }

  /** The turns between a failure and its retry ran other code than this replay, and so did not record these. */
  excuseNew(): void {
    for (const command of this.#new) command.askedAt = undefined;
  }

  /** Once the log has been read to its end: the commands to carry out. */
  get newCommands(): Command[] {
    return [...this.#new];
  }

  /** As `newCommands`, giving each once. */
  takeNew(): Command[] {
    const commands = this.newCommands;
    this.#new.clear();
    if (this.#firstUnasked(hasSideEffects)) for (const command of commands) command.added = true;
    return commands;
  }

  /** For code that waits for these commands at the end of the log: why it must not go on, if it must not. */
  departureWhileWaiting(open: Iterable<Command>): SkuaError | undefined {
    if (this.#strictAfter !== undefined) return this.#unaskedError('has not asked for') ?? this.#skippedError();
    // A plain function may be on its way to an unasked step, but only through a new command that lies before that step.
    const step = this.#firstUnasked((record) => hasSideEffects(record) && !record.added && !mapRefOf(record.ref));
    if (!step) return undefined;
    const renamed = this.#renamedLoop(step);
    if (renamed) return renamed;
    for (const { place = 0, added, ref } of open) {
      if ((added || this.#unrecorded.has(ref)) && place < step.seq) return undefined;
    }
    return nondeterministic(`The code went on without asking for ${quote(step)}, which the history has.`);
  }

  departureOnReturn(): SkuaError | undefined {
    const wanted = this.#strictAfter === undefined ? hasSideEffects : undefined;
    return this.#unaskedError('returned without asking for', wanted) ?? this.#skippedError();
  }

  /** If the history got further than the code, the error is the new code's, and no reason to undo anything. */
  departureOnThrow(cause: unknown): SkuaError | undefined {
    return this.#unaskedError('threw before it reached', undefined, { cause }) ?? this.#skippedError();
  }

  /** A loop with no other command never goes past its old step, and shows only by repeating that step's work. */
  #renamedLoop({ ref }: Recorded): SkuaError | undefined {
    const old = this.#unasked.get(commandRef(nameIn(ref), 2));
    const twin = old && this.newCommands.find((command) => isSecondRound(command.ref) && isSameWork(command, old));
    if (!twin) return undefined;
    return nondeterministic(
      `The code went on without asking for "${nameIn(ref)}", which the history has, and repeats its work as "${nameIn(twin.ref)}".`,
    );
  }

  #firstUnasked(wanted: (record: Recorded) => boolean = () => true): Recorded | undefined {
    for (const record of this.#unasked.values()) if (wanted(record)) return record;
    return undefined;
  }

  #unaskedError(
    what: string,
    wanted?: (record: Recorded) => boolean,
    details?: { cause: unknown },
  ): SkuaError | undefined {
    const record = this.#firstUnasked(wanted);
    return record && nondeterministic(`The code ${what} ${quote(record)}, which the history has.`, details);
  }

  #skippedError(): SkuaError | undefined {
    if (this.#strictAfter === undefined) return undefined;
    const skipped = this.newCommands.find(({ askedAt }) => askedAt !== undefined && askedAt <= this.#recordedThrough);
    return skipped && nondeterministic(`The code asks for ${quote(skipped)}, where the history went on without it.`);
  }

  #match(command: Command, recorded: Recorded): void {
    if (!isSameKind(command, recorded)) {
      this.conflict ??= nondeterministic(
        `The history has "${labelOf(command.ref)}" as ${describe(recorded)}, and the code now asks for ${describe(command)}.`,
      );
    }
    command.until = recorded.until;
    command.runId = recorded.runId;
    command.added = recorded.added;
    if (!recorded.added) command.place = Math.max(command.place ?? 0, recorded.seq);
  }
}

/** Turns the new commands of a turn into the records and runs that the turn writes. */
import type { Engine } from '../engine/engine.js';
import { newRun, storeError, storeResult } from '../records.js';
import type { Ack, Claim, NewEvent, NewRun } from '../store/contract.js';
import { type Command, digestOf } from './command.js';
import { type CommandRecord, isSecondRound, type OutcomeType, recordEvent } from './log.js';
import type { InstanceState } from './state.js';

/** All that one turn writes, in one transaction. */
export interface Decision extends Pick<Ack, 'next' | 'events' | 'runs' | 'withdraw' | 'posts'> {
  state?: InstanceState;
}

/** An instance, as its steps and children name it. */
export type Parent = Pick<Claim, 'id' | 'generation'>;

export function park(error: unknown): Decision {
  return { next: { to: 'suspend', state: 'parked' }, state: { error } };
}

export class Effects {
  readonly events: NewEvent[] = [];
  readonly runs: NewRun[] = [];
  /** Whether `events` has an outcome, which the code will see next turn, from the log. */
  hasOutcome = false;
  /** Whether a memo failed while the app was closing, which may be the reason. Nothing of the turn is then written. */
  cutShort = false;
  readonly #engine: Engine;
  readonly #parent: Parent;

  constructor(engine: Engine, parent: Parent) {
    this.#engine = engine;
    this.#parent = parent;
  }

  async carryOut(command: Command): Promise<void> {
    command.until = command.timer?.(this.#engine.now());
    const { ref, task, count, until, work, compute } = command;
    if (work && task !== undefined) return this.#start(command, task, work);
    this.#record(command, { task, count, until });
    if (!compute) return;
    try {
      this.outcome('completed', ref, storeResult(await compute()));
    } catch (error) {
      this.cutShort ||= this.#engine.closing;
      this.outcome('failed', ref, storeError(error));
    }
  }

  outcome(type: OutcomeType, ref: string, data?: Uint8Array): void {
    this.events.push({ type, ref, data });
    this.hasOutcome = true;
  }

  #record({ type, ref, added }: Command, record: CommandRecord): void {
    this.events.push(recordEvent(type, ref, added ? { ...record, added } : record));
  }

  #start(command: Command, task: string, { input, settings, compensate, map }: NonNullable<Command['work']>): void {
    const { type, ref } = command;
    const { catalogue, gateway } = this.#engine;
    const kind = type === 'child' ? 'workflow' : 'step';
    try {
      catalogue.check(kind, task, settings.group);
      if (compensate !== undefined) catalogue.check('step', compensate, undefined);
    } catch (error) {
      // Recorded, so that a deploy that adds the task does not change what the code saw.
      this.#record(command, { task });
      this.outcome('failed', ref, storeError(error));
      return;
    }
    const run = newRun(
      gateway.store.newId(),
      kind,
      task,
      input,
      map?.until ? { ...settings, deadlineAt: map.until } : settings,
    );
    run.parent = { ...this.#parent, ref };
    this.runs.push(run);
    const { deadlineMs: _deadlineMs, delayMs: _delayMs, ...lasting } = settings;
    const undo = compensate === undefined ? undefined : { task: compensate, input, settings: lasting };
    const record = { task, runId: run.id, undo };
    this.#record(
      command,
      command.followsFailure || isSecondRound(ref) ? { ...record, digest: digestOf(input) } : record,
    );
  }
}

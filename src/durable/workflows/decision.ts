import { serialize } from '../../codec/index.js';
import type { Engine } from '../engine/engine.js';
import { type InstanceState, newRun, storeError, storeResult } from '../records.js';
import type { Ack, NewEvent, NewRun } from '../store/contract.js';
import type { CommandRecord, OutcomeType } from './log.js';
import type { Command } from './replay.js';

/** All that one turn writes, in one transaction. */
export interface Decision extends Pick<Ack, 'next' | 'events' | 'runs' | 'withdraw' | 'posts'> {
  ledger?: InstanceState;
}

export function park(error: unknown): Decision {
  return { next: { to: 'suspend', state: 'parked' }, ledger: { error } };
}

/** The records, runs and outcomes that carry out a turn's new commands. */
export class Effects {
  readonly events: NewEvent[] = [];
  readonly runs: NewRun[] = [];
  /** Whether `events` has an outcome, which the code will see next turn, from the log. */
  hasOutcome = false;
  /** Whether a memo failed while the app was closing, which may be the reason. Nothing of the turn is then written. */
  cutShort = false;
  readonly #engine: Engine;
  readonly #instanceId: string;

  constructor(engine: Engine, instanceId: string) {
    this.#engine = engine;
    this.#instanceId = instanceId;
  }

  async carryOut(command: Command): Promise<void> {
    command.until = command.timer?.(this.#engine.now());
    const { type, ref, task, count, until, work, compute } = command;
    if (work && task !== undefined) return this.#start(command, task, work);
    this.#record(type, ref, { task, count, until });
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

  #record(type: string, ref: string, record: CommandRecord): void {
    this.events.push({ type, ref, data: serialize(record) });
  }

  #start(
    { type, ref }: Command,
    task: string,
    { input, settings, compensate, map }: NonNullable<Command['work']>,
  ): void {
    const { catalogue, gateway } = this.#engine;
    const kind = type === 'child' ? 'workflow' : 'step';
    try {
      catalogue.check(kind, task, settings.group);
      if (compensate !== undefined) catalogue.check('step', compensate, undefined);
    } catch (error) {
      // Recorded, so that a deploy that adds the task does not change what the code saw.
      this.#record(type, ref, { task });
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
    run.parent = { id: this.#instanceId, ref };
    this.runs.push(run);
    const { deadlineMs: _deadlineMs, delayMs: _delayMs, ...lasting } = settings;
    const undo = compensate === undefined ? undefined : { task: compensate, input, settings: lasting };
    this.#record(type, ref, { task, runId: run.id, undo });
  }
}

import { SkuaError } from '../../api/errors.js';
import type { Engine } from '../engine/engine.js';
import { MAX_HISTORY_EVENTS } from '../limits.js';
import { readSettings, readValue, type Settings, storeError, storeResult } from '../records.js';
import type { Claim, StoredEvent } from '../store/contract.js';
import type { Wait } from '../types.js';
import { createContext } from './context.js';
import { type Decision, Effects, park } from './decision.js';
import { labelOf, nameIn, UNWIND } from './log.js';
import { type Ending, nondeterministic, Replay } from './replay.js';
import { Saga } from './saga.js';

const MAX_LISTED_WAITS = 100;

/** An instance in memory: what its log says up to `seq`. It is a cache, good for as long as its decisions are acked. */
export class Instance {
  seq = 0;
  readonly settings: Settings;
  readonly #engine: Engine;
  readonly #claim: Claim;
  readonly #saga = new Saga();
  #replay: Replay | undefined;

  constructor(engine: Engine, claim: Claim) {
    this.#engine = engine;
    this.#claim = claim;
    this.settings = readSettings(claim.options);
  }

  /** Whether steps or children are under way, so that another turn is likely soon. */
  get busy(): boolean {
    return this.#saga.busy;
  }

  /** Catches up with the log, and decides what happens next. */
  async takeTurn(): Promise<Decision> {
    const { id, createdAt } = this.#claim;
    const { delayMs = 0, runAt = 0, deadlineMs = Number.POSITIVE_INFINITY } = this.settings;
    const startAt = Math.ceil(Math.max(createdAt + delayMs, runAt));
    const deadlineAt = Math.ceil(createdAt + deadlineMs);
    // A signal wakes an instance whose time has not come.
    const early = this.seq === 0 && startAt > createdAt && startAt > this.#engine.now();
    for await (const page of this.#engine.gateway.events(id, this.seq)) await this.#apply(page, !early);
    if (this.#saga.unwinding) return this.#unwind();
    const replay = this.#replay;
    if (!replay) {
      this.seq = 0;
      return { next: { to: 'suspend', state: 'waiting', at: startAt } };
    }
    if (replay.conflict) return park(replay.conflict);
    if (replay.ending) return this.#end(replay, replay.ending);
    if (this.#engine.now() >= deadlineAt)
      return this.#fail(new SkuaError('SKUA_DEADLINE', 'The workflow passed its deadline.'));
    if (this.seq > MAX_HISTORY_EVENTS) {
      const message = `The history has passed ${MAX_HISTORY_EVENTS} events. Split the work among children.`;
      return this.#fail(new SkuaError('SKUA_TOO_LARGE', message));
    }
    if (!replay.awaitsLog) {
      return park(
        nondeterministic('The workflow awaits something that is not from wf. Move that into a step or wf.memo.'),
      );
    }
    return this.#proceed(replay, deadlineAt);
  }

  async #apply(events: readonly StoredEvent[], mayRunCode: boolean): Promise<void> {
    for (const event of events) this.#saga.apply(event);
    this.seq += events.length;
    if (this.#saga.unwinding || !mayRunCode) return;
    if (!this.#replay) {
      const workflow = this.#engine.catalogue.workflows.get(this.#claim.name);
      const input = readValue(this.#claim.input);
      this.#replay = new Replay();
      const context = createContext(this.#replay, this.#claim, this.settings);
      await this.#replay.start(() => workflow?.(input, context));
    }
    for (const event of events) await this.#replay.apply(event);
  }

  async #proceed(replay: Replay, deadlineAt: number): Promise<Decision> {
    const effects = new Effects(this.#engine, this.#claim.id);
    for (const command of replay.takeNew()) await effects.carryOut(command);
    if (replay.conflict) return park(replay.conflict);
    const now = this.#engine.now();
    if (effects.cutShort) return { next: { to: 'suspend', state: 'running', at: now } };
    const elapsed: { ref: string; until: number }[] = [];
    const waitingFor: Wait[] = [];
    let at = deadlineAt;
    for (const { type, ref, until } of replay.timed) {
      if (until !== undefined && until <= now) elapsed.push({ ref, until });
      else if (waitingFor.length < MAX_LISTED_WAITS && type === 'wait')
        waitingFor.push({ type: 'signal', name: nameIn(ref), until });
      else if (waitingFor.length < MAX_LISTED_WAITS && type === 'sleep')
        waitingFor.push({ type, name: labelOf(ref), until });
      at = Math.min(at, until ?? at);
    }
    for (const { ref } of elapsed.sort((left, right) => left.until - right.until)) effects.outcome('elapsed', ref);
    const { events, runs, hasOutcome } = effects;
    const state = hasOutcome || runs.length > 0 || this.busy ? 'running' : 'waiting';
    return {
      next: { to: 'suspend', state, at: hasOutcome ? now : Number.isFinite(at) ? at : undefined },
      ledger: waitingFor.length > 0 ? { waitingFor } : undefined,
      events,
      runs,
      withdraw: replay.takeAbandoned(),
    };
  }

  async #end(replay: Replay, ending: Ending): Promise<Decision> {
    if ('error' in ending) {
      // The history got further than this, so the error is the new code's, and no reason to undo anything.
      const unasked = replay.firstUnasked();
      if (!unasked) return this.#fail(ending.error);
      return park(
        nondeterministic(`The code threw before it reached ${unasked}, which the history has.`, {
          cause: ending.error,
        }),
      );
    }
    const unasked = replay.firstUnasked(['step', 'child', 'map']);
    if (unasked)
      return park(nondeterministic(`The code returned without asking for ${unasked}, which the history has.`));
    let outcome: Uint8Array | undefined;
    try {
      outcome = storeResult(ending.result);
    } catch (error) {
      return this.#fail(error);
    }
    // What was started and not awaited still runs, as it would have if a turn had ended in between.
    const effects = new Effects(this.#engine, this.#claim.id);
    for (const command of replay.takeNew()) if (command.work) await effects.carryOut(command);
    const { events, runs } = effects;
    return { next: { to: 'finish', state: 'completed', outcome }, events, runs, withdraw: replay.takeAbandoned() };
  }

  #fail(error: unknown): Decision {
    const outcome = storeError(error);
    this.#saga.unwinding = { state: 'failed', outcome };
    const decision = this.#unwind();
    return { ...decision, events: [{ type: UNWIND, ref: '', data: outcome }, ...(decision.events ?? [])] };
  }

  #unwind(): Decision {
    this.#replay = undefined;
    return this.#saga.unwind(this.#claim.id, () => this.#engine.gateway.store.newId());
  }
}

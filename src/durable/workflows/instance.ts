/**
 * An instance in memory. It reads its log up to `seq`, runs its code that far, and decides what the turn writes. It is
 * only a cache of the store, and is good for as long as every decision that it makes is stored.
 */
import { SkuaError } from '../../api/errors.js';
import { serialize, serializeFailure } from '../../codec/index.js';
import type { Engine } from '../engine/engine.js';
import { MAX_HISTORY_EVENTS } from '../limits.js';
import { countersOfEnd, readSettings, readValue, type Settings, storeError, storeResult } from '../records.js';
import type { Ack, Claim, NewEvent, StoredEvent } from '../store/contract.js';
import type { Wait } from '../types.js';
import { signalWait } from './answers.js';
import { Backlog } from './backlog.js';
import { createContext } from './context.js';
import { type Decision, Effects, type Parent, park } from './decision.js';
import { Inbox } from './inbox.js';
import { CANCEL, isRecordType, labelOf, SIGNAL, UNWIND } from './log.js';
import { nondeterministic } from './matcher.js';
import { Progress } from './progress.js';
import { Continuation, Replay, type Thrown } from './replay.js';
import { Saga } from './saga.js';
import { isRevoked, type LastingState, lastingPart, readInstanceState } from './state.js';
import { versionNumbers, versionsOf } from './versions.js';

const MAX_LISTED_WAITS = 100;
/** A history this short is quicker to replay than it is worth to keep. */
const SHORT_HISTORY = 64;
/** After a replay, the history must grow by this share before the instance risks another by deciding ahead. */
const GROWTH_BEFORE_AHEAD = 1 / 8;

/** A decision in the store's terms. */
export interface Turn {
  writes: Omit<Ack, 'id' | 'token'>;
  /** Why it parks, if it does. */
  error?: unknown;
}

/** Whether the error is of a kind that JavaScript throws at a mistake in the code. */
function isMistake(error: unknown): boolean {
  return error instanceof TypeError || error instanceof ReferenceError || error instanceof SyntaxError;
}

export class Instance {
  seq = 0;
  /** The claim under which it was read into memory. */
  readonly claim: Claim;
  readonly #engine: Engine;
  readonly #settings: Settings;
  readonly #parent: Parent;
  readonly #state: LastingState;
  readonly #saga = new Saga();
  readonly #progress = new Progress();
  #replay: Replay | undefined;
  #backlog: Backlog | undefined;
  /** Whether its last turn began the next generation, so that `#backlog` is now that one's. */
  #hasRestarted = false;
  #version: number | undefined;
  /** Whether it began under a plain function, and this turn is its first under a version. */
  #adopting = false;
  /** What the last turn appended to the log, unless that turn left the instance due or had the store append more. */
  #lastWritten: readonly NewEvent[] | undefined;
  /** The length of the log when it was read into memory. */
  #replayed: number | undefined;

  /** `earlier` is what this process had in memory under the same id. */
  constructor(engine: Engine, claim: Claim, earlier?: Instance) {
    const { id, generation } = claim;
    if (earlier) this.#backlog = earlier.#backlogFor(claim);
    this.claim = claim;
    this.#engine = engine;
    this.#settings = readSettings(claim.options);
    this.#parent = generation ? { id, generation } : { id };
    this.#state = lastingPart(readInstanceState(claim.attemptState));
    this.#version = claim.version;
  }

  /** Whether reading it into memory again would cost more than keeping it. */
  get isCostly(): boolean {
    return (this.#backlog?.size ?? 0) > 0 || (!this.#hasRestarted && this.seq > SHORT_HISTORY);
  }

  /** False if another process or an operator has since changed how the log is to be read. */
  isGoodFor({ generation, version, attemptState }: Claim): boolean {
    const sameRetries = readInstanceState(attemptState).retried?.length === this.#state.retried?.length;
    return sameRetries && generation === this.claim.generation && version === this.#version;
  }

  /** Catches up with the log, and decides what happens next. */
  async takeTurn(): Promise<Turn> {
    const { id, createdAt } = this.claim;
    const { delayMs = 0, runAt = 0 } = this.#settings;
    const startAt = Math.ceil(Math.max(createdAt + delayMs, runAt));
    // A signal wakes an instance whose time has not come.
    const early = this.seq === 0 && startAt > createdAt && startAt > this.#engine.now();
    let events: StoredEvent[] = [];
    for await (const page of this.#engine.gateway.events(id, this.seq)) {
      events = events.concat(page);
      // Which version runs depends on whether the log has a record, and any number of signals may come before the first.
      if (!this.#replay && !page.some(({ type }) => isRecordType(type))) continue;
      await this.#apply(events, !early);
      events = [];
    }
    await this.#apply(events, !early);
    this.#replayed ??= this.seq;
    if (this.#replay || this.#saga.unwinding) return this.#turnOf(await this.#decide());
    this.seq = 0;
    return this.#turnOf({ next: { to: 'suspend', state: 'waiting', at: startAt } });
  }

  /**
   * Whether this step's outcome is likely to be the next event in the log. A wrong guess costs a replay of the whole
   * history, so a long one is not risked often.
   */
  expects({ ref, generation }: NonNullable<Claim['parent']>): boolean {
    const [replay, replayed = 0] = [this.#replay, this.#replayed];
    if (!replay || !this.#lastWritten || generation !== this.claim.generation) return false;
    if (replayed > SHORT_HISTORY && this.seq < replayed * (1 + GROWTH_BEFORE_AHEAD)) return false;
    return replay.open.size - replay.timed.size === 1 && replay.open.has(ref);
  }

  /**
   * Decides the turn that follows an outcome which it `expects`, before that is stored. The turn counts only if the log
   * then has `lastSeq` events. If it has more, this object has seen a false history and must be dropped.
   */
  async takeTurnAhead(outcome: NewEvent): Promise<Turn & { lastSeq: number }> {
    const at = this.#engine.now();
    const assumed = [...(this.#lastWritten ?? []), outcome];
    const events = assumed.map((event, index) => ({ ...event, at, seq: this.seq + index + 1 }));
    this.#lastWritten = undefined;
    await this.#apply(events, true);
    const lastSeq = this.seq - 1;
    // A memo may have effects and may take long, so it waits until the outcome is stored and the instance is claimed.
    if (this.#replay?.matcher.newCommands.some(({ compute }) => compute)) {
      return { writes: { next: { to: 'suspend', state: 'running', at } }, lastSeq };
    }
    return { ...this.#turnOf(await this.#decide()), lastSeq };
  }

  /** A backlog changes only at a restart, so the one that this generation left need not be read again by the next. */
  #backlogFor({ generation }: Claim): Backlog | undefined {
    return this.#hasRestarted && generation === (this.claim.generation ?? 0) + 1 ? this.#backlog : undefined;
  }

  async #apply(events: readonly StoredEvent[], mayRunCode: boolean): Promise<void> {
    for (const event of events) {
      const revoked = isRevoked(event, this.#state);
      this.#saga.apply(event, revoked);
      if (isRecordType(event.type)) this.#progress.noteRecord(event);
      else this.#progress.noteOutcome(event, revoked);
    }
    this.seq += events.length;
    if (this.#saga.unwinding || !mayRunCode) return;
    const replay = this.#replay ?? (await this.#startCode(events.some(({ type }) => isRecordType(type))));
    for (const event of events) await replay.apply(event);
  }

  /** `hasBegun`: the log has records, so some code has run for this instance before. */
  async #startCode(hasBegun: boolean): Promise<Replay> {
    const { id, name, input, generation = 0 } = this.claim;
    let code = this.#engine.catalogue.workflows.get(name);
    let strictAfter: number | undefined;
    const versions = versionsOf(code);
    if (versions) {
      this.#adopting = hasBegun && this.#version === undefined;
      this.#version ??= versionNumbers(code).at(hasBegun ? 0 : -1) as number;
      code = versions.get(this.#version);
      strictAfter = this.#adopting ? Number.POSITIVE_INFINITY : (this.#state.plainUntil ?? 0);
    }
    this.#backlog ??= this.#state.hasBacklog ? await Backlog.read(this.#engine.gateway, id) : new Backlog();
    const replay = new Replay(new Inbox(generation, this.#state, this.#backlog), this.#state, strictAfter);
    const context = createContext(replay, this.claim, this.#settings);
    const value = readValue(input);
    this.#replay = replay;
    await replay.start(() => code?.(value, context));
    return replay;
  }

  async #decide(): Promise<Decision> {
    const replay = this.#replay;
    if (this.#saga.unwinding || !replay) return this.#unwind();
    const { matcher, ending } = replay;
    if (matcher.conflict) return park(matcher.conflict);
    if (ending) return 'error' in ending ? this.#threw(replay, ending) : this.#returned(replay, ending.result);
    const departure = matcher.departureWhileWaiting(replay.open.values());
    if (departure) return park(departure);
    const { deadlineMs = Number.POSITIVE_INFINITY } = this.#settings;
    const deadlineAt = Math.ceil((this.#state.retriedAt ?? this.claim.createdAt) + deadlineMs);
    if (this.#engine.now() >= deadlineAt) {
      return this.#fail(new SkuaError('SKUA_DEADLINE', 'The workflow passed its deadline.'));
    }
    if (this.seq + (this.#backlog?.size ?? 0) > MAX_HISTORY_EVENTS) {
      const message = `The history has passed ${MAX_HISTORY_EVENTS} events. Use wf.continueAsNew, or children.`;
      return this.#fail(new SkuaError('SKUA_TOO_LARGE', message));
    }
    if (replay.open.size > 0) return this.#proceed(replay, deadlineAt);
    return park(
      nondeterministic('The workflow awaits something that is not from wf. Move that into a step or wf.memo.'),
    );
  }

  async #proceed(replay: Replay, deadlineAt: number): Promise<Decision> {
    const effects = new Effects(this.#engine, this.#parent);
    for (const command of replay.matcher.takeNew()) await effects.carryOut(command);
    if (replay.matcher.conflict) return park(replay.matcher.conflict);
    const now = this.#engine.now();
    if (effects.cutShort) return { next: { to: 'suspend', state: 'running', at: now } };
    const elapsed: { ref: string; until: number }[] = [];
    const waitingFor: Wait[] = [];
    let at = deadlineAt;
    for (const { type, ref, until } of replay.timed) {
      at = Math.min(at, until ?? at);
      if (until !== undefined && until <= now) elapsed.push({ ref, until });
      else if (waitingFor.length === MAX_LISTED_WAITS) continue;
      else if (type === 'sleep') waitingFor.push({ type, name: labelOf(ref), until });
      else if (type === 'wait') waitingFor.push(signalWait(ref, this.claim.generation ?? 0, until));
    }
    for (const { ref } of elapsed.sort((left, right) => left.until - right.until)) effects.outcome('elapsed', ref);
    const { events, runs, hasOutcome } = effects;
    const state = hasOutcome || runs.length > 0 || this.#saga.busy ? 'running' : 'waiting';
    return {
      next: { to: 'suspend', state, at: hasOutcome ? now : Number.isFinite(at) ? at : undefined },
      state: waitingFor.length > 0 ? { waitingFor } : undefined,
      events,
      runs,
      withdraw: replay.takeAbandoned(),
    };
  }

  async #threw({ matcher }: Replay, { error, origin, passedOn }: Thrown): Promise<Decision> {
    const departure = matcher.departureOnThrow(error);
    if (departure) return park(departure);
    if (this.#version === undefined || !isMistake(error)) return this.#fail(error, origin?.event.seq);
    if (!passedOn) return park(error);
    if (origin?.command.type !== 'memo') return this.#fail(error, origin?.event.seq);
    // A memo is the workflow's own code too. Its failure is revoked, so that the mended code is called.
    this.#state.retried = [...(this.#state.retried ?? []), [origin.event.seq, origin.event.seq]];
    return park(error);
  }

  async #returned(replay: Replay, result: unknown): Promise<Decision> {
    const departure = replay.matcher.departureOnReturn();
    if (departure) return park(departure);
    const continues = result instanceof Continuation;
    if (replay.meansToContinue && !continues) {
      return park(nondeterministic('The workflow called wf.continueAsNew, and did not return what that gave.'));
    }
    let outcome: Uint8Array | undefined;
    try {
      if (!continues) outcome = storeResult(result);
    } catch (error) {
      return this.#fail(error);
    }
    // What was started and not awaited still runs, as it would have if a turn had ended in between.
    const effects = new Effects(this.#engine, this.#parent);
    for (const command of replay.matcher.takeNew()) if (command.work) await effects.carryOut(command);
    const { events, runs } = effects;
    const withdraw = replay.takeAbandoned();
    if (!continues) return { next: { to: 'finish', state: 'completed', outcome }, events, runs, withdraw };
    const { copied, backlogChange, recentSignals } = replay.handOverSignals(this.#engine.now());
    const keep = { after: this.seq, types: [SIGNAL, CANCEL] };
    this.#hasRestarted = true;
    return {
      next: { to: 'restart', input: result.input, keep, backlog: backlogChange },
      state: { recentSignals, retriedAt: this.#state.retriedAt, hasBacklog: this.#backlog?.size ? true : undefined },
      events: copied.map(({ type, ref, data }) => ({ type, ref, data })),
      runs,
      withdraw,
    };
  }

  /** `originSeq` names the outcome that caused the error, which is where a retry goes on. */
  async #fail(error: unknown, originSeq?: number): Promise<Decision> {
    const outcome = storeError(error);
    this.#saga.unwinding = { state: 'failed', outcome };
    const decision = await this.#unwind();
    const unwind = { type: UNWIND, ref: `${originSeq ?? 0}`, data: outcome };
    return { ...decision, events: [unwind, ...(decision.events ?? [])] };
  }

  async #unwind(): Promise<Decision> {
    const { gateway } = this.#engine;
    this.#replay = undefined;
    // The log does not show that a failed compensation is being replayed until that attempt has ended.
    const letter = this.#saga.failedCompensation;
    if (letter !== undefined && !(await gateway.get(letter))?.dead)
      return { next: { to: 'suspend', state: 'running' } };
    return this.#saga.unwind(this.#parent, () => gateway.store.newId());
  }

  #turnOf({ state, ...writes }: Decision): Turn {
    const { next, events = [], withdraw = [] } = writes;
    const rests = next.to === 'suspend' && (next.at === undefined || next.at > this.#engine.now());
    this.#lastWritten = rests && withdraw.length === 0 ? events : undefined;
    if (next.to === 'restart') {
      const version = versionNumbers(this.#engine.catalogue.workflows.get(this.claim.name)).at(-1);
      return { writes: { ...writes, version, attemptState: serialize(state) } };
    }
    // An instance that the lowest version cannot take stays free for the plain function, in case of a rollback.
    if (this.#adopting && next.to === 'suspend' && next.state === 'parked') this.#version = undefined;
    else if (this.#adopting) this.#state.plainUntil = this.seq;
    this.#adopting = false;
    for (const event of events) this.#progress.noteRecord(event);
    return {
      writes: {
        ...writes,
        version: this.#version,
        attemptState: serializeFailure({ ...this.#state, ...(state && { ...state, seq: this.seq }) }),
        progress: serialize(this.#progress.report(next.to === 'finish')),
        count: next.to === 'finish' ? countersOfEnd(next.state, this.claim, this.#settings) : undefined,
      },
      error: state?.error,
    };
  }
}

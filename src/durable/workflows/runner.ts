/** Claims the instances that are due, gives each its turn on the main thread, and stores what it decides. */
import { SkuaError } from '../../api/errors.js';
import { serializeFailure } from '../../codec/index.js';
import type { StepRunner } from '../engine/chaining.js';
import { Claimer } from '../engine/claimer.js';
import { type Engine, RETRY_PAUSE_MS } from '../engine/engine.js';
import type { Leases } from '../engine/leases.js';
import type { Ack, Claim, NewEvent } from '../store/contract.js';
import { InstanceCache } from './cache.js';
import { Instance, type Turn } from './instance.js';
import { Resumer } from './resuming.js';
import { lastingPart, readInstanceState } from './state.js';
import { versionNumbers } from './versions.js';

const MAX_TURNS_AT_ONCE = 256;
/** After this many lost turns an instance takes its turns by itself, and after this many more it is parked. */
const DEATHS_BEFORE_ALONE = 2;
const DEATHS_ALONE = 3;

function isStoreFailure(error: unknown): boolean {
  return error instanceof SkuaError && (error.code.startsWith('SKUA_STORE_') || error.code === 'SKUA_CLOSED');
}

/** Parks an instance whose turn could not be taken at all. */
function parking({ attemptState }: Claim, error: unknown): Turn {
  const state = { ...lastingPart(readInstanceState(attemptState)), error };
  return { writes: { next: { to: 'suspend', state: 'parked' }, attemptState: serializeFailure(state) }, error };
}

export class WorkflowRunner {
  readonly #engine: Engine;
  readonly #leases: Leases;
  readonly #steps: StepRunner;
  readonly #claimer: Claimer;
  readonly #resumer: Resumer;
  readonly #cache = new InstanceCache();
  readonly #turns = new Set<Promise<void>>();
  /** The turns that are being taken ahead of a step's outcome, by instance. */
  readonly #turnsAhead = new Map<string, Promise<void>>();
  /** The turns of instances that may have ended a process, which run one after another. */
  #suspects = Promise.resolve();

  constructor(engine: Engine, leases: Leases, steps: StepRunner) {
    const { workflows } = engine.catalogue;
    this.#engine = engine;
    this.#leases = leases;
    this.#steps = steps;
    steps.offerStepsTo((step, ack, announce) => this.#chain(step, ack, announce));
    this.#claimer = new Claimer(engine, {
      queue: 'workflow',
      names: [...workflows.keys()],
      versions: [...workflows].flatMap(([name, code]) => versionNumbers(code).map((version) => ({ name, version }))),
      least: 1,
      room: () => MAX_TURNS_AT_ONCE - this.#claimer.held,
      take: (claims) => {
        for (const claim of claims) this.#begin(claim);
      },
    });
    this.#resumer = new Resumer(engine);
  }

  /** Takes no more turns, and resolves when those under way are acked. */
  async drain(): Promise<void> {
    await Promise.all([this.#claimer.stop(), this.#resumer.stop()]);
    await Promise.all([...this.#turns, ...this.#turnsAhead.values()]);
    this.#cache.clear();
  }

  #begin(claim: Claim): void {
    const holder = { claim };
    this.#leases.add(holder);
    const suspect = claim.lost >= DEATHS_BEFORE_ALONE;
    if (suspect) this.#suspects = this.#suspects.then(() => this.#takeTurn(claim, true));
    const turn = (suspect ? this.#suspects : this.#takeTurn(claim, false)).then(() => {
      this.#leases.delete(holder);
      this.#turns.delete(turn);
      this.#claimer.release(claim);
    });
    this.#turns.add(turn);
  }

  async #takeTurn(claim: Claim, suspect: boolean): Promise<void> {
    const engine = this.#engine;
    const { id, token } = claim;
    // The turn that made it due may be stored already, with the instance still on its way to the cache.
    if (this.#turnsAhead.has(id)) await this.#turnsAhead.get(id);
    let instance = this.#cache.take(id);
    let turn: Turn | undefined;
    while (!turn) {
      try {
        if (!instance?.isGoodFor(claim)) instance = new Instance(engine, claim, instance);
        turn = (suspect && (await this.#markSuspect(claim))) || (await instance.takeTurn());
      } catch (error) {
        instance = undefined;
        if (!isStoreFailure(error)) turn = parking(claim, error);
        else engine.report(error);
        if (!turn && !(await engine.gateway.pause(RETRY_PAUSE_MS))) return;
      }
    }
    const ack = { ...turn.writes, id, token };
    const { held, claims } = await engine.advance({ ack, claim: this.#startable(turn) });
    if (held) this.#afterTurn(claim, turn, instance);
    this.#start(claims, turn);
  }

  #chain({ parent }: Claim, ack: Ack, announce?: () => void): Promise<void> | undefined {
    const { next } = ack;
    if (!parent || next.to !== 'finish' || this.#engine.closing) return undefined;
    const instance = this.#cache.peek(parent.id);
    if (!instance?.expects(parent)) return undefined;
    this.#cache.take(parent.id);
    const outcome = { type: next.state, ref: parent.ref, data: next.outcome };
    const turn = this.#takeTurnAhead(instance, outcome, ack, announce).then(
      () => void this.#turnsAhead.delete(parent.id),
    );
    this.#turnsAhead.set(parent.id, turn);
    return turn;
  }

  async #takeTurnAhead(instance: Instance, outcome: NewEvent, ack: Ack, announce?: () => void): Promise<void> {
    // Whatever goes wrong here will go wrong again in a claimed turn, which deals with it.
    const turn = await instance.takeTurnAhead(outcome).catch(() => undefined);
    const { held, turned, claims } = await this.#engine.advance({
      ack,
      turn: turn && { ...turn.writes, lastSeq: turn.lastSeq },
      claim: this.#startable(turn),
    });
    if (held) announce?.();
    if (!turn || !turned) return;
    this.#afterTurn(instance.claim, turn, instance);
    this.#start(claims, turn);
  }

  #startable(turn: Turn | undefined): string[] {
    return this.#steps.startable(turn?.writes.runs ?? []).map(({ id }) => id);
  }

  #start(claims: readonly Claim[], { writes: { runs = [] } }: Turn): void {
    for (const claim of claims) this.#steps.adopt(claim, runs.find(({ id }) => id === claim.id)?.group);
  }

  /** Announces a turn that has been stored, and keeps the instance in memory if it will soon be needed. */
  #afterTurn(claim: Claim, { writes: { next, attemptState }, error }: Turn, instance: Instance | undefined): void {
    const engine = this.#engine;
    if (next.to === 'finish') {
      engine.finished(claim, next.state);
      return;
    }
    if (next.to === 'suspend' && next.state === 'parked') {
      this.#resumer.noteParked(claim.id, attemptState);
      engine.emit('parked', { id: claim.id, workflow: claim.name, error });
      return;
    }
    // While the app closes, a turn may have been cut short, with commands taken that it did not write.
    if (!instance || engine.closing) return;
    if ((next.to === 'suspend' && next.state === 'running') || instance.isCostly) this.#cache.keep(instance);
  }

  /** Notes that the turn is about to run, or parks an instance whose code keeps ending the process. */
  async #markSuspect(claim: Claim): Promise<Turn | undefined> {
    const state = readInstanceState(claim.attemptState);
    const { deaths = 0 } = state;
    if (deaths >= DEATHS_ALONE) {
      const error = new SkuaError('SKUA_WORKER_EXIT', "The process ended each time that this instance's code ran.");
      return parking(claim, error);
    }
    const attemptState = serializeFailure({ ...lastingPart(state), deaths: deaths + 1 });
    await this.#engine.ack({ id: claim.id, token: claim.token, next: { to: 'hold' }, attemptState });
    return undefined;
  }
}

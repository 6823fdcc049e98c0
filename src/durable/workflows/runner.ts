/** Claims the instances that are due, gives each its turn on the main thread, and stores what it decides. */
import { SkuaError } from '../../api/errors.js';
import { serializeFailure } from '../../codec/index.js';
import { Claimer } from '../engine/claimer.js';
import { type Engine, RETRY_PAUSE_MS } from '../engine/engine.js';
import type { Leases } from '../engine/leases.js';
import type { Claim } from '../store/contract.js';
import { InstanceCache } from './cache.js';
import { Instance, type Turn } from './instance.js';
import { Resumer } from './resuming.js';
import { lastingPart, readInstanceState } from './state.js';
import { versionNumbers } from './versions.js';

const MAX_TURNS_AT_ONCE = 256;
/** A waiting instance with a history this short is quicker to replay than it is worth to keep. */
const SHORT_HISTORY = 64;
/** After this many lost turns an instance takes its turns by itself, and after this many more it is parked. */
const DEATHS_BEFORE_ALONE = 2;
const DEATHS_ALONE = 3;

function isStoreFailure(error: unknown): boolean {
  return error instanceof SkuaError && (error.code.startsWith('SKUA_STORE_') || error.code === 'SKUA_CLOSED');
}

/** Parks an instance whose turn could not be taken at all. */
function parking({ ledger }: Claim, error: unknown): Turn {
  const state = { ...lastingPart(readInstanceState(ledger)), error };
  return { writes: { next: { to: 'suspend', state: 'parked' }, ledger: serializeFailure(state) }, error };
}

export class WorkflowRunner {
  readonly #engine: Engine;
  readonly #leases: Leases;
  readonly #claimer: Claimer;
  readonly #resumer: Resumer;
  readonly #cache = new InstanceCache();
  readonly #turns = new Set<Promise<void>>();
  /** The turns of instances that may have ended a process, which run one after another. */
  #suspects = Promise.resolve();

  constructor(engine: Engine, leases: Leases) {
    const { workflows } = engine.catalogue;
    this.#engine = engine;
    this.#leases = leases;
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
    await Promise.all(this.#turns);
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
    let instance = this.#cache.take(id);
    let turn: Turn | undefined;
    while (!turn) {
      try {
        if (!instance?.isGoodFor(claim)) instance = new Instance(engine, claim);
        turn = (suspect && (await this.#markSuspect(claim))) || (await instance.takeTurn());
      } catch (error) {
        instance = undefined;
        if (!isStoreFailure(error)) turn = parking(claim, error);
        else engine.report(error);
        if (!turn && !(await engine.gateway.pause(RETRY_PAUSE_MS))) return;
      }
    }
    if (await engine.ack({ ...turn.writes, id, token })) this.#afterTurn(claim, turn, instance);
  }

  /** Announces a turn that has been stored, and keeps the instance in memory if it will soon be needed. */
  #afterTurn(claim: Claim, { writes: { next }, error }: Turn, instance: Instance | undefined): void {
    const engine = this.#engine;
    if (next.to === 'finish') engine.finished(claim, next.state);
    if (next.to !== 'suspend') return;
    if (next.state === 'parked') {
      this.#resumer.noteParked(claim.id, error);
      engine.emit('parked', { id: claim.id, workflow: claim.name, error });
      return;
    }
    // While the app closes, a turn may have been cut short, with commands taken that it did not write.
    if (!instance || engine.closing) return;
    if (next.state === 'running' || instance.seq > SHORT_HISTORY) this.#cache.keep(instance);
  }

  /** Notes that the turn is about to run, or parks an instance whose code keeps ending the process. */
  async #markSuspect(claim: Claim): Promise<Turn | undefined> {
    const state = readInstanceState(claim.ledger);
    const { deaths = 0 } = state;
    if (deaths >= DEATHS_ALONE) {
      const error = new SkuaError('SKUA_WORKER_EXIT', "The process ended each time that this instance's code ran.");
      return parking(claim, error);
    }
    const ledger = serializeFailure({ ...lastingPart(state), deaths: deaths + 1 });
    await this.#engine.ack({ id: claim.id, token: claim.token, next: { to: 'hold' }, ledger });
    return undefined;
  }
}

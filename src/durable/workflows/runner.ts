import { SkuaError } from '../../api/errors.js';
import { serializeFailure } from '../../codec/index.js';
import { Claimer } from '../engine/claimer.js';
import { type Engine, RETRY_PAUSE_MS } from '../engine/engine.js';
import type { Leases } from '../engine/leases.js';
import { countersOfEnd, type InstanceState, readInstanceState } from '../records.js';
import type { Claim } from '../store/contract.js';
import { type Decision, park } from './decision.js';
import { Instance } from './instance.js';

const MAX_TURNS_AT_ONCE = 256;
/** Instances stay in memory between turns, so that a step does not cost a replay of all those before it. */
const MAX_CACHED_INSTANCES = 1000;
const CACHE_MS = 5000;
/** A waiting instance with a history this short is quicker to replay than it is worth to keep. */
const SHORT_HISTORY = 64;
/** After this many lost turns an instance takes its turns by itself, and after this many more it is parked. */
const DEATHS_BEFORE_ALONE = 2;
const DEATHS_ALONE = 3;

function isStoreFailure(error: unknown): boolean {
  return error instanceof SkuaError && (error.code.startsWith('SKUA_STORE_') || error.code === 'SKUA_CLOSED');
}

/** Gives due instances their turns, on the main thread. */
export class WorkflowRunner {
  readonly #engine: Engine;
  readonly #leases: Leases;
  readonly #claimer: Claimer;
  readonly #turns = new Set<Promise<void>>();
  /** Least recently used first. */
  readonly #cache = new Map<string, { instance: Instance; usedAt: number }>();
  #sweeper: NodeJS.Timeout | undefined;
  #suspects = Promise.resolve();

  constructor(engine: Engine, leases: Leases) {
    this.#engine = engine;
    this.#leases = leases;
    this.#claimer = new Claimer(engine, {
      queue: 'workflow',
      names: [...engine.catalogue.workflows.keys()],
      least: 1,
      room: () => MAX_TURNS_AT_ONCE - this.#claimer.held,
      take: (claims) => {
        for (const claim of claims) this.#begin(claim);
      },
    });
  }

  /** Takes no more turns, and resolves when those under way are acked. */
  async drain(): Promise<void> {
    await this.#claimer.stop();
    await Promise.all(this.#turns);
    clearTimeout(this.#sweeper);
    this.#cache.clear();
  }

  #begin(claim: Claim): void {
    const holder = { claim };
    this.#leases.add(holder);
    const suspect = claim.lost >= DEATHS_BEFORE_ALONE;
    if (suspect) this.#suspects = this.#suspects.then(() => this.#turn(claim, true));
    const turn = (suspect ? this.#suspects : this.#turn(claim, false)).then(() => {
      this.#leases.delete(holder);
      this.#turns.delete(turn);
      this.#claimer.release(claim);
    });
    this.#turns.add(turn);
  }

  async #turn(claim: Claim, suspect: boolean): Promise<void> {
    const engine = this.#engine;
    const { id, token, name } = claim;
    let instance = this.#cache.get(id)?.instance;
    this.#cache.delete(id);
    let decision: Decision | undefined;
    while (!decision) {
      try {
        instance ??= new Instance(engine, claim);
        decision = (suspect && (await this.#markSuspect(claim))) || (await instance.takeTurn());
      } catch (error) {
        instance = undefined;
        if (!isStoreFailure(error)) decision = park(error);
        else engine.report(error);
        if (!decision && !(await engine.gateway.pause(RETRY_PAUSE_MS))) return;
      }
    }
    const { next, ledger } = decision;
    const count = next.to === 'finish' ? countersOfEnd(next.state, claim, instance?.settings ?? {}) : undefined;
    const written = ledger || claim.ledger || suspect ? serializeFailure(ledger ?? {}) : undefined;
    if (!(await engine.ack({ ...decision, id, token, count, ledger: written }))) return;
    if (next.to === 'finish') engine.finished(claim, next.state);
    if (next.to !== 'suspend') return;
    if (next.state === 'parked') engine.emit('parked', { id, workflow: name, error: ledger?.error });
    else if (instance && (next.state === 'running' || instance.seq > SHORT_HISTORY)) this.#keep(id, instance);
  }

  /** Notes that the turn is about to run, or parks an instance whose code keeps ending the process. */
  async #markSuspect({ id, token, ledger: stored }: Claim): Promise<Decision | undefined> {
    const { deaths = 0 } = readInstanceState(stored);
    if (deaths >= DEATHS_ALONE) {
      return park(new SkuaError('SKUA_WORKER_EXIT', "The process ended each time that this instance's code ran."));
    }
    const ledger = serializeFailure({ deaths: deaths + 1 } satisfies InstanceState);
    await this.#engine.ack({ id, token, next: { to: 'hold' }, ledger });
    return undefined;
  }

  #keep(id: string, instance: Instance): void {
    // A turn that was cut short has taken commands that it did not write.
    if (this.#engine.closing) return;
    this.#cache.set(id, { instance, usedAt: performance.now() });
    this.#sweep();
  }

  #sweep(): void {
    for (const [id, { usedAt }] of this.#cache) {
      if (this.#cache.size <= MAX_CACHED_INSTANCES && performance.now() - usedAt < CACHE_MS) break;
      this.#cache.delete(id);
    }
    if (this.#cache.size === 0) return;
    this.#sweeper ??= setTimeout(() => {
      this.#sweeper = undefined;
      this.#sweep();
    }, CACHE_MS / 2).unref();
  }
}

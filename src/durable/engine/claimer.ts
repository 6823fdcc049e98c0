/** Keeps a runner supplied from one queue of the store, and so bounds how much of the backlog is in memory. */
import type { Claim, ClaimRequest } from '../store/contract.js';
import { BackgroundLoop } from './background-loop.js';
import type { Engine } from './engine.js';

const MAX_CLAIMS_PER_CALL = 1000;
/** The inputs that one claimer holds in memory, give or take the last. */
const MAX_HELD_BYTES = 32 * 2 ** 20;

export interface ClaimerOptions extends Pick<ClaimRequest, 'queue' | 'names' | 'group' | 'versions'> {
  /** How many more claims are wanted now. */
  room(): number;
  /** How many claims are wanted even if their inputs are large. */
  least: number;
  /** Which messages are to be passed over now. Call `lookAgain` when that becomes fewer. */
  filter?(): Pick<ClaimRequest, 'busyAffinities' | 'urgentOnly'>;
  take(claims: Claim[]): void;
}

export class Claimer {
  /** Whether the last call left due messages behind. */
  backlogged = false;
  /** Claims that have been taken and not released. */
  held = 0;
  /** Whether a call to the store is under way. */
  isClaiming = false;
  /** The names that have been held back since the last call began, and that it may bring all the same. */
  readonly heldBack = new Set<string>();
  readonly #engine: Engine;
  readonly #options: ClaimerOptions;
  readonly #loop: BackgroundLoop;
  readonly #unwatch: () => void;
  #heldBytes = 0;
  #wantsRoom = false;

  constructor(engine: Engine, options: ClaimerOptions) {
    this.#engine = engine;
    this.#options = options;
    this.#loop = new BackgroundLoop(engine, () => this.#claim());
    this.#unwatch = engine.gateway.store.watch((change) => change.type === 'work' && this.#loop.wake());
  }

  /** Hands claims to the runner, and counts them until they are released. */
  hold(claims: Claim[]): void {
    this.held += claims.length;
    this.#engine.activity.begin(claims.length);
    for (const claim of claims) this.#heldBytes += claim.input.length;
    this.#options.take(claims);
  }

  /** The runner has finished with a claim. */
  release(claim: Claim): void {
    this.held--;
    this.#heldBytes -= claim.input.length;
    this.madeRoom();
    this.#engine.activity.end();
  }

  madeRoom(): void {
    if (this.#wantsRoom) this.#loop.wake();
  }

  lookAgain(): void {
    this.#loop.wake();
  }

  /** Resolves when no more claims will be handed over. */
  stop(): Promise<void> {
    this.#unwatch();
    return this.#loop.stop();
  }

  async #claim(): Promise<number | undefined> {
    const { queue, names, group, versions, room, least, filter } = this.#options;
    const maxBytes = Math.max(MAX_HELD_BYTES - this.#heldBytes, this.held < least ? 1 : 0);
    const limit = maxBytes > 0 ? Math.min(room(), MAX_CLAIMS_PER_CALL) : 0;
    this.#wantsRoom = limit <= 0;
    if (this.#wantsRoom) return undefined;
    const request = { queue, names, group, versions, limit, maxBytes, ...filter?.() };
    this.heldBack.clear();
    this.isClaiming = true;
    const { claims, now, retryAt } = await this.#engine.gateway.call((store) => store.claim(request));
    this.isClaiming = false;
    this.#engine.setClock(now);
    this.backlogged = claims.length === limit;
    this.hold(claims);
    return this.backlogged ? 0 : retryAt && retryAt - now;
  }
}

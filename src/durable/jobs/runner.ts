/** Moves jobs and steps from the store to the pool, and their outcomes back. */
import { clearTimeout, now, setTimeout } from '../../platform/clock.js';
import type { PoolExtension } from '../../pool/extension.js';
import type { Chain, StepRunner } from '../engine/chaining.js';
import { Claimer } from '../engine/claimer.js';
import type { Engine } from '../engine/engine.js';
import type { Leases } from '../engine/leases.js';
import { NAME } from '../options.js';
import type { Claim, NewRun } from '../store/contract.js';
import { type Conclusion, Delivery, type DeliveryParts, failedConclusion } from './delivery.js';
import { RetryBudget } from './retry-budget.js';

/** The most claims that a group has waiting or running. As many again may wait for their acks. */
const MAX_WINDOW = 2048;
/** The window widens while work gets from its claim to its end within this time, and narrows while it does not. */
const BRISK_MS = 100;
/** Enough in the pool's own queue to keep a place busy between turns of the main thread. The rest can be given back. */
const FEED_PER_PLACE = 32;
/** Claims that were taken for short tasks and have met long ones go back after this long. */
const GIVE_BACK_MS = 1000;

interface Waiting {
  delivery: Delivery;
  lane: Lane;
  claimedAt: number;
}

/** One of the pool's groups. */
interface Lane {
  group: string | undefined;
  claimer: Claimer;
  /** Tasks that it can run at once. */
  places: number;
  sharesThreads: boolean;
  window: number;
  waiting: Waiting[];
  inPool: number;
}

export class TaskRunner implements StepRunner {
  readonly #parts: DeliveryParts;
  readonly #leases: Leases;
  readonly #poolReady: () => Promise<unknown>;
  readonly #lanes: Lane[];
  readonly #taskNames: ReadonlySet<string>;
  #chain: Chain | undefined;
  readonly #inPool = new Set<Delivery>();
  /** While there are any, nothing else starts, and they run one by one. */
  readonly #suspects: Waiting[] = [];
  #suspectRuns = false;
  #acking = 0;
  #giveBackTimer: NodeJS.Timeout | undefined;
  #stopping = false;
  #onIdle: (() => void) | undefined;

  constructor(engine: Engine, leases: Leases, pool: PoolExtension, poolReady: () => Promise<unknown>) {
    this.#parts = { engine, pool, budget: new RetryBudget(pool.settings.retryBudget, engine.now()) };
    this.#leases = leases;
    this.#poolReady = poolReady;
    const names = pool.taskNames().filter(NAME.accepts);
    this.#taskNames = new Set(names);
    this.#lanes = pool.settings.groups.map(({ name, threads, concurrency }) => {
      const places = threads * concurrency;
      const claimer = new Claimer(engine, {
        queue: 'task',
        names,
        group: name,
        least: places,
        room: () => this.#room(lane),
        take: (claims) => this.#take(lane, claims),
      });
      const lane: Lane = {
        group: name,
        claimer,
        places,
        sharesThreads: concurrency > 1,
        window: places,
        waiting: [],
        inPool: 0,
      };
      return lane;
    });
  }

  startable(runs: readonly NewRun[]): NewRun[] {
    if (runs.length === 0 || this.#stopping || this.#suspectRuns || this.#suspects.length > 0) return [];
    return this.#lanes.flatMap(({ group, claimer, places, waiting, inPool }) => {
      const free = claimer.backlogged ? 0 : Math.max(0, places - waiting.length - inPool);
      const fits = (run: NewRun) => run.kind === 'step' && run.group === group && this.#taskNames.has(run.name);
      return runs.filter((run) => fits(run) && run.affinity === undefined).slice(0, free);
    });
  }

  adopt(claim: Claim, group: string | undefined): void {
    this.#lanes.find((lane) => lane.group === group)?.claimer.hold([claim]);
  }

  offerStepsTo(chain: Chain): void {
    this.#chain = chain;
  }

  /** Takes no more work, gives back what has not started, and resolves when the rest is acked. */
  async drain(): Promise<void> {
    await this.#stopClaiming();
    if (this.#inPool.size + this.#acking === 0) return;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
  }

  /** Stops the attempts under way, whose claims are then given back. */
  interrupt(): void {
    for (const delivery of this.#inPool) delivery.lose();
  }

  async #stopClaiming(): Promise<void> {
    this.#stopping = true;
    clearTimeout(this.#giveBackTimer);
    this.#feed();
    await Promise.all(this.#lanes.map((lane) => lane.claimer.stop()));
  }

  #room({ claimer, places, window, waiting, inPool }: Lane): number {
    if (this.#suspectRuns || this.#suspects.length > 0) return 0;
    const room = Math.min(window - waiting.length - inPool, window + MAX_WINDOW - claimer.held);
    // A claim is a transaction, so the part of the window that is only a reserve is refilled when it is half gone.
    return room < (window - places) / 2 ? 0 : room;
  }

  #take(lane: Lane, claims: Claim[]): void {
    const claimedAt = now();
    for (const claim of claims) {
      try {
        const delivery = new Delivery(this.#parts, claim);
        this.#leases.add(delivery);
        (delivery.alone ? this.#suspects : lane.waiting).push({ delivery, lane, claimedAt });
      } catch (error) {
        // Its options or ledger cannot be read. It must not hold up the others, nor vanish.
        void this.#ack(lane, claim, failedConclusion(this.#parts.engine, claim, error, claim.kind === 'job'));
      }
    }
    this.#feed();
  }

  #feed(): void {
    if (this.#stopping) {
      for (const queue of [this.#suspects, ...this.#lanes.map((lane) => lane.waiting)]) this.#giveBack(queue.splice(0));
    }
    if (this.#suspectRuns) return;
    if (this.#suspects.length > 0) {
      // Its company must be acked as well, or its death would still take their outcomes.
      if (this.#inPool.size + this.#acking === 0) void this.#deliver(this.#suspects.shift() as Waiting);
      return;
    }
    for (const lane of this.#lanes) {
      while (lane.waiting.length > 0) {
        // What runs at most once counts as started once it is in the pool, so it does not queue there.
        if (lane.inPool >= lane.places * (lane.waiting[0].delivery.atMostOnce ? 1 : FEED_PER_PLACE)) break;
        void this.#deliver(lane.waiting.shift() as Waiting);
      }
      if (lane.waiting.length > 0)
        this.#giveBackTimer ??= setTimeout(() => this.#giveBackStale(), GIVE_BACK_MS).unref();
    }
  }

  #giveBackStale(): void {
    this.#giveBackTimer = undefined;
    for (const lane of this.#lanes) {
      if (!(now() - lane.waiting[0]?.claimedAt >= GIVE_BACK_MS)) continue;
      lane.window = lane.places;
      this.#giveBack(lane.waiting.splice(0));
    }
    this.#feed();
  }

  #giveBack(unstarted: Waiting[]): void {
    for (const { delivery, lane } of unstarted) void this.#settle(lane, delivery, delivery.release());
  }

  async #deliver({ delivery, lane, claimedAt }: Waiting): Promise<void> {
    const refusal = delivery.refusal();
    if (refusal) return this.#settle(lane, delivery, refusal);
    this.#suspectRuns = delivery.alone;
    lane.inPool++;
    this.#inPool.add(delivery);
    const conclusion = await delivery.attempt(lane.sharesThreads, this.#poolHasClosed);
    this.#inPool.delete(delivery);
    lane.inPool--;
    this.#suspectRuns = false;
    if (now() - claimedAt > BRISK_MS) lane.window = Math.max(lane.places, lane.window - 1);
    else if (lane.claimer.backlogged && lane.window < MAX_WINDOW) lane.window++;
    void this.#settle(lane, delivery, conclusion);
    this.#feed();
    for (const { claimer } of delivery.alone ? this.#lanes : [lane]) claimer.madeRoom();
  }

  /** The lease is renewed until the ack is through, which an outage can delay. */
  async #settle(lane: Lane, delivery: Delivery, conclusion: Conclusion): Promise<void> {
    delivery.cancellable = false;
    await this.#ack(lane, delivery.claim, conclusion);
    this.#leases.delete(delivery);
  }

  async #ack(lane: Lane, claim: Claim, { next, ledger, count, announce }: Conclusion): Promise<void> {
    this.#acking++;
    const ack = { id: claim.id, token: claim.token, next, ledger, count };
    const chained = claim.parent && this.#chain?.(claim, ack, announce);
    if (chained) await chained;
    else if (await this.#parts.engine.ack(ack)) announce?.();
    this.#acking--;
    lane.claimer.release(claim);
    if (this.#inPool.size + this.#acking > 0) return;
    this.#feed();
    for (const { claimer } of this.#lanes) claimer.madeRoom();
    this.#onIdle?.();
  }

  /** A task can throw `SKUA_CLOSED` too, so the pool is asked. Without a pool, the backlog is left for the next app. */
  readonly #poolHasClosed = (): Promise<boolean> =>
    this.#poolReady().then(
      () => false,
      (error) => {
        if (!this.#stopping) this.#parts.engine.report(error);
        void this.#stopClaiming();
        return true;
      },
    );
}

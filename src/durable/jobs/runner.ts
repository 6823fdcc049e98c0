/** Moves jobs and steps from the store to the pool, and their outcomes back. */
import { clearTimeout, now, setTimeout } from '../../platform/clock.js';
import type { PoolExtension } from '../../pool/extension.js';
import { RetryBudget } from '../../retry/budget.js';
import type { Chain, StepRunner } from '../engine/chaining.js';
import { Claimer } from '../engine/claimer.js';
import type { Engine } from '../engine/engine.js';
import type { Leases } from '../engine/leases.js';
import { NAME } from '../options.js';
import type { Claim, NewRun } from '../store/contract.js';
import { AckGathering } from './ack-gathering.js';
import { Delivery, type DeliveryParts } from './delivery.js';
import { LimitConflicts } from './limit-conflicts.js';
import { Search, type Suspect } from './search.js';
import { type Conclusion, failedConclusion } from './verdicts.js';
import { Window } from './window.js';

/** Claims that were taken for short tasks and have met long ones go back after this long. */
const GIVE_BACK_MS = 1000;
/** A claim under a rate that has waited longer than this for a place would start too close to the next one. */
const PACED_PATIENCE_MS = 100;
/** A round of several suspects that has lasted this long charges nobody if it dies, so urgent work may run beside it. */
const LONG_ROUND_MS = 1000;

/** One of the pool's groups. */
interface Group {
  name: string | undefined;
  claimer: Claimer;
  window: Window;
  sharesThreads: boolean;
}

interface Accused extends Suspect {
  delivery: Delivery;
  group: Group;
}

export class TaskRunner implements StepRunner {
  readonly #parts: DeliveryParts;
  readonly #leases: Leases;
  readonly #limitConflicts: LimitConflicts;
  readonly #groups: Group[];
  readonly #taskNames: ReadonlySet<string>;
  #chain: Chain | undefined;
  readonly #inPool = new Set<Delivery>();
  readonly #gathering = new AckGathering();
  readonly #search = new Search<Accused>();
  /** From the first suspect's claim until the last one's ack. Only urgent work is claimed meanwhile. */
  #isSearching = false;
  /** The latest round, until it and whatever ran beside it are acked. */
  #round: { admitsUrgent: boolean; timer?: NodeJS.Timeout } | undefined;
  #urgentHasHadTurn = false;
  /** How many attempts in the pool were let through during the search. */
  #letThrough = 0;
  #acking = 0;
  #giveBackTimer: NodeJS.Timeout | undefined;
  #stopping = false;
  #onIdle: (() => void) | undefined;

  constructor(engine: Engine, leases: Leases, pool: PoolExtension) {
    const budget = new RetryBudget(pool.settings.retryBudget, engine.now());
    this.#parts = { engine, pool, budget, poolClosed: (error) => this.#poolClosed(error) };
    this.#leases = leases;
    this.#limitConflicts = new LimitConflicts((error) => engine.report(error));
    const names = pool.taskNames().filter(NAME.accepts);
    this.#taskNames = new Set(names);
    this.#groups = pool.settings.groups.map(({ name, threads, concurrency }) => {
      const window = new Window(threads, concurrency);
      const claimer: Claimer = new Claimer(engine, {
        queue: 'task',
        names,
        group: name,
        get least() {
          return window.places + window.lines.waiting;
        },
        room: () => window.room(claimer.held),
        filter: () => ({ busyAffinities: window.lines.busy(), urgentOnly: this.#isSearching || undefined }),
        take: (claims) => this.#take(group, claims),
      });
      const group: Group = { name, claimer, window, sharesThreads: concurrency > 1 };
      return group;
    });
  }

  startable(runs: readonly NewRun[]): NewRun[] {
    if (runs.length === 0 || this.#stopping || this.#isSearching) return [];
    return this.#groups.flatMap(({ name, claimer, window }) => {
      const fits = (run: NewRun) => run.kind === 'step' && run.group === name && this.#taskNames.has(run.name);
      const free = claimer.backlogged ? 0 : window.freePlaces;
      return runs.filter((run) => fits(run) && run.affinity === undefined).slice(0, free);
    });
  }

  adopt(claim: Claim, group: string | undefined): void {
    this.#groups.find(({ name }) => name === group)?.claimer.hold([claim]);
  }

  offerStepsTo(chain: Chain): void {
    this.#chain = chain;
  }

  /** Whether any claim might still be kept from starting. */
  get mayHaveUnstarted(): boolean {
    if (this.#inPool.size > 0 || this.#search.hasSuspects) return true;
    return this.#groups.some(({ window, claimer }) => window.hasUnstarted || claimer.isClaiming);
  }

  /** Gives back the claims of these tasks that no worker has begun. */
  holdBack(tasks: readonly string[]): void {
    const isHeldBack = ({ claim }: Delivery) => tasks.includes(claim.name);
    for (const { claimer } of this.#groups) for (const task of tasks) claimer.heldBack.add(task);
    this.#giveBack(isHeldBack);
    this.#giveBackSuspects(isHeldBack);
    // Newest first, so that a place that one of them frees is not taken by the next.
    for (const delivery of [...this.#inPool].filter(isHeldBack).reverse()) delivery.withdraw();
  }

  /** Takes no more work, gives back what has not started, and resolves when the rest is acked. */
  async drain(): Promise<void> {
    await this.#stopClaiming();
    if (this.#isQuiet) return;
    await new Promise<void>((resolve) => {
      this.#onIdle = resolve;
    });
  }

  /** Stops the attempts under way, whose claims are then given back. */
  interrupt(): void {
    for (const delivery of this.#inPool) delivery.lose();
  }

  get #isQuiet(): boolean {
    return this.#inPool.size + this.#acking === 0;
  }

  async #stopClaiming(): Promise<void> {
    this.#stopping = true;
    clearTimeout(this.#giveBackTimer);
    clearTimeout(this.#round?.timer);
    this.#feed();
    await Promise.all(this.#groups.map(({ claimer }) => claimer.stop()));
  }

  /** Without a pool, the backlog is left for the next app. */
  #poolClosed(error: unknown): void {
    if (this.#stopping) return;
    this.#parts.engine.report(error);
    void this.#stopClaiming();
  }

  #take(group: Group, claims: Claim[]): void {
    const claimedAt = now();
    const accused: Accused[] = [];
    for (const claim of claims) {
      try {
        const delivery = new Delivery(this.#parts, claim, claimedAt);
        const { isSuspect, cohort } = delivery.verdicts;
        this.#leases.add(delivery);
        this.#limitConflicts.check(claim, delivery.settings);
        if (group.claimer.heldBack.has(claim.name)) void this.#settle(group, delivery, delivery.verdicts.unstarted());
        else if (isSuspect) accused.push({ delivery, group, cohort, isUrgent: delivery.isUrgent });
        else group.window.add(delivery);
      } catch (error) {
        // It cannot be read, and must neither hold up the others nor vanish.
        void this.#ack(group, claim, failedConclusion(this.#parts.engine, claim, error, claim.kind === 'job'));
      }
    }
    if (accused.length > 0) {
      this.#search.add(accused, group.window.places);
      this.#isSearching = true;
    }
    // A claim that is held through the search would become a suspect too.
    if (this.#isSearching) this.#giveBack((delivery) => !delivery.isUrgent);
    this.#feed();
  }

  #feed(): void {
    if (this.#stopping) {
      this.#giveBack(() => true);
      this.#giveBackSuspects(() => true);
    } else if (this.#isSearching) {
      this.#feedSearch();
    } else {
      for (const group of this.#groups) this.#feedGroup(group);
    }
  }

  #feedGroup(group: Group): void {
    const { window } = group;
    // Beside suspects, a job that runs at most once might lose that attempt to their culprit.
    const repeatableOnly = this.#round !== undefined;
    for (let next = window.peek(repeatableOnly); next; next = window.peek(repeatableOnly)) {
      if (next.isPaced && isLate(next)) {
        this.#giveBack((delivery) => delivery.isPaced && isLate(delivery));
      } else {
        window.started(next);
        void this.#deliver(group, next, 0);
      }
    }
    if (window.hasUnstarted) this.#giveBackTimer ??= setTimeout(() => this.#giveBackStale(), GIVE_BACK_MS).unref();
  }

  /** Rounds and urgent work take turns. Each waits for the other's acks, since a death would take those outcomes too. */
  #feedSearch(): void {
    if (!this.#isQuiet) {
      // Urgent work may go on for as long as the next round has to wait anyway.
      const isHarmless = this.#inPool.size > this.#letThrough && (this.#round?.admitsUrgent ?? true);
      if (isHarmless) for (const group of this.#groups) this.#feedGroup(group);
      return;
    }
    clearTimeout(this.#round?.timer);
    this.#round = undefined;
    this.#isSearching = this.#search.hasSuspects;
    if (!this.#isSearching || !this.#urgentHasHadTurn) for (const group of this.#groups) this.#feedGroup(group);
    this.#urgentHasHadTurn = this.#isSearching && !this.#isQuiet;
    if (!this.#isSearching) for (const { claimer } of this.#groups) claimer.lookAgain();
    else if (this.#isQuiet) this.#startRound(this.#search.nextRound());
  }

  #startRound(members: Accused[]): void {
    const admitUrgent = (): void => {
      this.#round = { admitsUrgent: true };
      this.#feed();
    };
    const timer = members.length > 1 ? setTimeout(admitUrgent, LONG_ROUND_MS).unref() : undefined;
    this.#round = { admitsUrgent: false, timer };
    for (const { group, delivery } of members) void this.#deliver(group, delivery, members.length);
  }

  #giveBackStale(): void {
    this.#giveBackTimer = undefined;
    const staleBy = now() - GIVE_BACK_MS;
    // Urgent work that is given back during a search might miss its turn.
    for (const group of this.#isSearching ? [] : this.#groups) {
      const stale = group.window.remove(({ claimedAt }) => claimedAt <= staleBy);
      if (stale.length > 0) group.window.narrow();
      for (const delivery of stale) void this.#settle(group, delivery, delivery.verdicts.unstarted());
    }
    this.#feed();
  }

  #giveBack(isUnwanted: (delivery: Delivery) => boolean): void {
    for (const group of this.#groups) {
      for (const delivery of group.window.remove(isUnwanted)) {
        void this.#settle(group, delivery, delivery.verdicts.unstarted());
      }
    }
  }

  #giveBackSuspects(isUnwanted: (delivery: Delivery) => boolean): void {
    for (const { group, delivery } of this.#search.remove((accused) => isUnwanted(accused.delivery))) {
      void this.#settle(group, delivery, delivery.verdicts.unstarted());
    }
  }

  /** Suspects, whose `round` is above 0, do not pass through the window. */
  async #deliver(group: Group, delivery: Delivery, round: number): Promise<void> {
    const { claimer, window } = group;
    const letThrough = this.#isSearching && round === 0 ? 1 : 0;
    this.#inPool.add(delivery);
    this.#letThrough += letThrough;
    const conclusion = await delivery.attempt(round, group.sharesThreads);
    this.#letThrough -= letThrough;
    this.#inPool.delete(delivery);
    if (round === 0 && window.ended(delivery, claimer.backlogged)) claimer.lookAgain();
    // Other work waits for the ack of a limited claim, and someone waits for that of an urgent one.
    const mayWait = window.hasReserve && !delivery.claim.limit && !delivery.isUrgent;
    if (!mayWait) this.#gathering.end();
    void this.#settle(group, delivery, conclusion, mayWait);
    this.#feed();
    claimer.madeRoom();
  }

  /** The lease is renewed until the ack is through, which an outage can delay. */
  async #settle(group: Group, delivery: Delivery, conclusion: Conclusion, mayWait = false): Promise<void> {
    delivery.cancellable = false;
    await this.#ack(group, delivery.claim, conclusion, mayWait);
    this.#leases.delete(delivery);
  }

  async #ack(group: Group, claim: Claim, conclusion: Conclusion, mayWait = false): Promise<void> {
    const { next, attemptState, count, progress, announce } = conclusion;
    const { id, token } = claim;
    this.#acking++;
    if (mayWait) await this.#gathering.join();
    // Every field is cloned to the store's thread, so the rare ones are left out.
    const ack =
      attemptState || progress ? { id, token, next, count, attemptState, progress } : { id, token, next, count };
    const chained = claim.parent && this.#chain?.(claim, ack, announce);
    if (chained) await chained;
    else if (await this.#parts.engine.ack(ack)) announce?.();
    this.#acking--;
    if (this.#isQuiet) this.#feed();
    group.claimer.release(claim);
    if (this.#isQuiet) this.#onIdle?.();
  }
}

function isLate({ claimedAt }: Delivery): boolean {
  return now() - claimedAt > PACED_PATIENCE_MS;
}

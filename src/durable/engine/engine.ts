/** What the runners of one app share: the store, the time, the events, and acks that outlast an outage. */

import { EventEmitter } from 'node:events';
import { describeError, hasCode } from '../../api/errors.js';
import { nextTick } from '../../platform/clock.js';
import type { DurableObserver } from '../extension.js';
import type { Ack, Advance, Advanced, Claim, FinalState } from '../store/contract.js';
import type { DurableEvents } from '../types.js';
import { Activity } from './activity.js';
import type { Catalogue } from './catalogue.js';
import { type AppClock, SYSTEM_CLOCK } from './clock.js';
import type { Gateway } from './gateway.js';

/** The wait before background work that failed is tried again. */
export const RETRY_PAUSE_MS = 1000;

export class Engine {
  readonly gateway: Gateway;
  readonly catalogue: Catalogue;
  readonly clock: AppClock;
  /** Background passes that run, and claims that are held. */
  readonly activity = new Activity();
  readonly events = new EventEmitter();
  readonly observers = new Set<DurableObserver>();
  staleAcks = 0;
  /** From the call of `close`, after which the app refuses its callers. */
  closing = false;
  #clockOffsetMs = 0;
  #lastWarning: string | undefined;

  constructor(gateway: Gateway, catalogue: Catalogue, clock = SYSTEM_CLOCK) {
    this.clock = clock;
    this.gateway = gateway;
    this.catalogue = catalogue;
  }

  /** The time by the store's clock, which for a file is this machine's. */
  now(): number {
    return this.gateway.store.shared ? Math.ceil(this.clock.elapsed() + this.#clockOffsetMs) : this.clock.date();
  }

  setClock(storeNow: number): void {
    this.#clockOffsetMs = storeNow - this.clock.elapsed();
  }

  emit<Event extends keyof DurableEvents>(event: Event, ...args: DurableEvents[Event]): void {
    try {
      this.events.emit(event, ...args);
    } catch (error) {
      // A listener's mistake is uncaught, as anywhere in Node, but must not leave the engine half way through a step.
      nextTick(() => {
        throw error;
      });
    }
  }

  finished({ id, kind, name, createdAt }: Claim, state: FinalState): void {
    if (this.events.listenerCount('finished') === 0) return;
    this.emit('finished', { id, kind, name, state, durationMs: this.now() - createdAt });
  }

  /** Makes a failure of background work known. */
  report(error: unknown): void {
    if (hasCode(error, 'SKUA_CLOSED') && this.gateway.closed) return;
    const warning = describeError(error);
    if (this.events.listenerCount('error') > 0) this.emit('error', error);
    else if (warning !== this.#lastWarning) process.emitWarning(error instanceof Error ? error : warning);
    this.#lastWarning = warning;
  }

  /**
   * Acks, for as long as it takes: an outcome that meets a full disk is kept until there is room. False if the claim did
   * not hold, or the app closed first.
   */
  async ack(ack: Ack): Promise<boolean> {
    do {
      try {
        const accepted = await this.gateway.ack(ack);
        if (!accepted) this.staleAcks++;
        return accepted;
      } catch (error) {
        this.report(error);
      }
    } while (await this.gateway.pause(RETRY_PAUSE_MS));
    return false;
  }

  /** As `ack`, with a turn or claims in the same commit. If the store cannot take all of that, it gets the ack alone. */
  async advance(advance: Advance): Promise<Advanced> {
    const wantsMore = advance.turn || advance.claim?.length;
    const advanced = wantsMore && (await this.gateway.advance(advance).catch((error) => this.report(error)));
    if (!advanced) return { held: await this.ack(advance.ack), turned: false, claims: [] };
    if (!advanced.held) this.staleAcks++;
    return advanced;
  }
}

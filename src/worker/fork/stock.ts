import { now } from '../../platform/clock.js';
import { DONE, NO_OFFER, OFFERED, RETURNED, SEIZED } from '../../protocol/fork/offers.js';
import { BY_PORT, FINAL, PROGRESS, THROWN, WAS_ASYNC } from '../../protocol/memory/format.js';
import { PARKED, SEARCHING, WAITING } from '../../protocol/sleep/parking.js';
import type { Context } from '../context.js';
import type { Host } from '../host.js';
import type { Forks } from './forks.js';
import { type Frame, FULFILLED, PRIVATE, REJECTED, SHARED } from './frame.js';
import { inputKey, outcomeKey, Payloads } from './payloads.js';

/** A child that its own parent wants back this soon was too small to be worth offering. */
const HASTY_MS = 0.05;

interface Entry {
  ticket: number;
  offeredAt: number;
  deposited: boolean;
}

/** The owner's side of work stealing: the frames that this worker has put in shared memory. */
export class Stock {
  private readonly forks: Forks;
  private readonly host: Host;
  private readonly payloads: Payloads;
  private readonly entries = new Map<Frame, Entry>();
  /** The most children to keep on offer; none if there is no other thread. */
  private readonly fullTarget: number;
  private target = 0;

  constructor(forks: Forks) {
    const { threads, offers } = forks.host.memory.layout.dimensions;
    this.forks = forks;
    this.host = forks.host;
    this.payloads = new Payloads(forks.host);
    this.fullTarget = threads === 1 ? 0 : Math.min(offers, 2 * threads);
  }

  get size(): number {
    return this.entries.size;
  }

  /** A tree's first forks are its largest, and are offered at once. */
  expectThieves(): void {
    this.target = this.fullTarget;
    if (this.target > 0) this.forks.askForAttention();
  }

  ticketOf(frame: Frame): number {
    return (this.entries.get(frame) as Entry).ticket;
  }

  frames(): Frame[] {
    return [...this.entries.keys()];
  }

  hasChildOf(rootId: number): boolean {
    for (const { context } of this.entries.keys()) if ((context.itemId | 0) === rootId) return true;
    return false;
  }

  /** The context here whose stolen child another worker's offer descends from, if any. */
  ancestorOf(offer: number): Context | undefined {
    return this.frames().find((frame) => this.host.offers.descendsFrom(offer, this.ticketOf(frame)))?.context;
  }

  hasNews(): boolean {
    for (const frame of this.entries.keys()) if (this.hasNewsOf(frame)) return true;
    return false;
  }

  /** Whether somebody awaits the child, and its thief has finished it or been lost. */
  hasNewsOf(frame: Frame): boolean {
    if (frame.extras?.promise === undefined) return false;
    const phase = this.host.offers.phaseOf(this.ticketOf(frame));
    return phase === DONE || phase === RETURNED || phase === SEIZED;
  }

  /** Offers the oldest private frames until there is one for every idle worker, and some to spare. */
  replenish(): void {
    if (this.fullTarget === 0) return;
    const { offers, claimant } = this.host;
    const { forks } = this;
    let onOffer = 0;
    for (const [frame, { ticket }] of this.entries) {
      const phase = offers.phaseOf(ticket);
      if (phase === OFFERED) onOffer++;
      else if (phase === DONE) this.harvest(frame);
    }
    const { parking } = claimant;
    const idle = parking.count(PARKED) + parking.count(SEARCHING) + parking.count(WAITING);
    const wanted = Math.min(this.fullTarget, Math.max(this.target, idle + 1));
    while (onOffer < wanted && forks.ring.newer !== forks.ring) {
      const ticket = offers.reserve(this.host.boot.area);
      if (ticket === NO_OFFER) return;
      if (this.offer(forks.ring.newer, ticket)) onOffer++;
    }
    if (onOffer < wanted) forks.askForAttention();
  }

  /** Makes a shared frame private again, or settles it, if it is not with a thief. False if it is. */
  recall(frame: Frame): boolean {
    const entry = this.entries.get(frame) as Entry;
    const { offers } = this.host;
    if (offers.phaseOf(entry.ticket) === DONE) {
      this.harvest(frame);
      return true;
    }
    if (!offers.takeBack(entry.ticket)) return false;
    this.target = now() - entry.offeredAt < HASTY_MS ? this.target >> 1 : this.fullTarget;
    this.entries.delete(frame);
    if (entry.deposited) this.discard(entry);
    frame.state = PRIVATE;
    this.forks.askForAttention();
    return true;
  }

  /** Gives up the frames that `unwanted` picks, and returns them. */
  abandon(unwanted: (frame: Frame) => boolean): Frame[] {
    const frames = this.frames().filter(unwanted);
    for (const frame of frames) {
      const entry = this.entries.get(frame) as Entry;
      const wasStolen = !this.host.offers.takeBack(entry.ticket);
      if (wasStolen && this.host.offers.abandon(entry.ticket)) {
        this.host.mailbox.post({ type: 'orphan', ticket: entry.ticket });
      }
      this.entries.delete(frame);
      if (wasStolen || entry.deposited) this.discard(entry);
      this.forks.askForAttention();
    }
    return frames;
  }

  /** A child whose input cannot be cloned stays private, and runs when it is joined. */
  private offer(frame: Frame, ticket: number): boolean {
    const { context, task, order } = frame;
    const { hint, itemId, attempt, key, format, extras } = context;
    const encoder = this.payloads.encoder();
    let kind: number;
    frame.detach();
    try {
      encoder.encode(frame.value);
      for (const part of [task.name, hint, itemId, attempt, format & PROGRESS, extras.depth, key, context.context]) {
        encoder.append(part);
      }
      kind = this.payloads.write(ticket, inputKey(ticket), encoder);
    } catch {
      return false;
    }
    frame.state = SHARED;
    this.entries.set(frame, { ticket, offeredAt: now(), deposited: kind === BY_PORT });
    this.forks.newestShared = Math.max(this.forks.newestShared, order);
    this.host.offers.publish(ticket, kind, order, itemId, extras.ticket);
    return true;
  }

  /** So does a child whose outcome cannot be sent back: whether a child was stolen never changes what it gives. */
  private harvest(frame: Frame): void {
    const { offers } = this.host;
    const { ticket } = this.entries.get(frame) as Entry;
    const format = offers.formatOf(ticket);
    const outcome = (format & FINAL) === 0 ? this.payloads.read(ticket, outcomeKey(ticket), 1) : undefined;
    offers.release(ticket);
    this.entries.delete(frame);
    this.target = this.fullTarget;
    if ((format & WAS_ASYNC) !== 0) frame.markAsync();
    if (outcome !== undefined) {
      frame.settle((format & THROWN) === 0 ? FULFILLED : REJECTED, outcome[0]);
    } else {
      frame.state = PRIVATE;
      if (frame.extras?.promise !== undefined) this.forks.awaits.want(frame);
    }
  }

  private discard({ ticket }: Entry): void {
    this.host.mailbox.post({ type: 'discard', keys: [inputKey(ticket), outcomeKey(ticket)] });
  }
}

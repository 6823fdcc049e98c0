/** The owner's side of work stealing: the children that this worker has put in shared memory for others to take. */
import { now } from '../../platform/clock.js';
import { DONE, NO_OFFER, OFFERED, RETURNED, SEIZED } from '../../protocol/fork/offers.js';
import { BY_PORT, FINAL, PROGRESS, THROWN, WAS_ASYNC } from '../../protocol/memory/format.js';
import { PARKED, SEARCHING, WAITING } from '../../protocol/sleep/parking.js';
import type { Parts } from '../parts.js';
import type { Scope } from '../scope.js';
import { Frame, FULFILLED, PRIVATE, REJECTED, SHARED } from './frame.js';
import type { FrameRing } from './frame-ring.js';
import type { ForkGuard } from './guard.js';
import { inputKey, outcomeKey, Payloads } from './payloads.js';

type Needs = Pick<Parts, 'memory' | 'bytes' | 'area' | 'claimant' | 'offers' | 'port' | 'handles' | 'errorClasses'>;

/** A child that its own parent wants back this soon was too small to be worth offering. */
const HASTY_MS = 0.05;

interface Entry {
  ticket: number;
  offeredAt: number;
  deposited: boolean;
}

export class OfferedChildren {
  private readonly ring: FrameRing;
  private readonly guard: ForkGuard;
  private readonly runLater: (frame: Frame) => void;
  private readonly parts: Needs;
  private readonly payloads: Payloads;
  private readonly entries = new Map<Frame, Entry>();
  /** The most children to keep on offer; none if there is no other thread. */
  private readonly fullTarget: number;
  private target = 0;

  /** `runLater` is given each awaited child that has come back from its thief without an outcome. */
  constructor(parts: Needs, ring: FrameRing, guard: ForkGuard, runLater: (frame: Frame) => void) {
    const { threads, offers } = parts.memory.layout.dimensions;
    this.parts = parts;
    this.ring = ring;
    this.guard = guard;
    this.runLater = runLater;
    this.payloads = new Payloads(parts);
    this.fullTarget = threads === 1 ? 0 : Math.min(offers, 2 * threads);
  }

  get size(): number {
    return this.entries.size;
  }

  /** A tree's first forks are its largest, and are offered at once. */
  expectThieves(): void {
    this.target = this.fullTarget;
    if (this.target > 0) this.guard.askForAttention();
  }

  ticketOf(frame: Frame): number {
    return (this.entries.get(frame) as Entry).ticket;
  }

  frames(): Frame[] {
    return [...this.entries.keys()];
  }

  hasChildOf(rootId: number): boolean {
    for (const frame of this.entries.keys()) if ((Frame.scopeOf(frame).itemId | 0) === rootId) return true;
    return false;
  }

  /** The scope on this thread whose stolen child another worker's offer descends from, if any. */
  ancestorOf(offer: number): Scope | undefined {
    const ancestor = this.frames().find((frame) => this.parts.offers.descendsFrom(offer, this.ticketOf(frame)));
    return ancestor && Frame.scopeOf(ancestor);
  }

  hasNews(): boolean {
    for (const frame of this.entries.keys()) if (this.hasNewsOf(frame)) return true;
    return false;
  }

  /** Whether somebody awaits the child, and its thief has finished it or been lost. */
  hasNewsOf(frame: Frame): boolean {
    if (!Frame.isAwaited(frame)) return false;
    const phase = this.parts.offers.phaseOf(this.ticketOf(frame));
    return phase === DONE || phase === RETURNED || phase === SEIZED;
  }

  /** Offers the oldest private frames until there is one for every idle worker, and some to spare. */
  replenish(): void {
    if (this.fullTarget === 0) return;
    const { offers, claimant } = this.parts;
    const { ring } = this;
    let onOffer = 0;
    for (const [frame, { ticket }] of this.entries) {
      const phase = offers.phaseOf(ticket);
      if (phase === OFFERED) onOffer++;
      else if (phase === DONE) this.harvest(frame);
    }
    const { parking } = claimant;
    const idle = parking.count(PARKED) + parking.count(SEARCHING) + parking.count(WAITING);
    const wanted = Math.min(this.fullTarget, Math.max(this.target, idle + 1));
    while (onOffer < wanted && !ring.isEmpty()) {
      const ticket = offers.reserve(this.parts.area);
      if (ticket === NO_OFFER) return;
      if (this.offer(ring.oldest(), ticket)) onOffer++;
    }
    if (onOffer < wanted) this.guard.askForAttention();
  }

  /** Makes a shared frame private again, or settles it, if it is not with a thief. Returns false if it is. */
  recall(frame: Frame): boolean {
    const entry = this.entries.get(frame) as Entry;
    const { offers } = this.parts;
    if (offers.phaseOf(entry.ticket) === DONE) {
      this.harvest(frame);
      return true;
    }
    if (!offers.takeBack(entry.ticket)) return false;
    this.target = now() - entry.offeredAt < HASTY_MS ? this.target >> 1 : this.fullTarget;
    this.entries.delete(frame);
    if (entry.deposited) this.discard(entry);
    Frame.setState(frame, PRIVATE);
    this.guard.askForAttention();
    return true;
  }

  /** Gives up the frames that `unwanted` picks, and returns them. */
  abandon(unwanted: (frame: Frame) => boolean): Frame[] {
    const frames = this.frames().filter(unwanted);
    for (const frame of frames) {
      const entry = this.entries.get(frame) as Entry;
      const wasStolen = !this.parts.offers.takeBack(entry.ticket);
      if (wasStolen && this.parts.offers.abandon(entry.ticket)) {
        this.parts.port.post({ type: 'orphan', ticket: entry.ticket });
      }
      this.entries.delete(frame);
      if (wasStolen || entry.deposited) this.discard(entry);
      this.guard.askForAttention();
    }
    return frames;
  }

  /** A child whose input cannot be cloned stays private, and runs when it is joined. */
  private offer(frame: Frame, ticket: number): boolean {
    const task = Frame.taskOf(frame);
    const order = Frame.orderOf(frame);
    const { hint, itemId, attempt, format, extras, context } = Frame.scopeOf(frame);
    const encoder = this.payloads.encoder();
    let kind: number;
    Frame.detach(frame);
    try {
      encoder.encode(Frame.contentOf(frame));
      for (const part of [
        task.name,
        hint,
        itemId,
        attempt,
        format & PROGRESS,
        extras.depth,
        context.key,
        context.context,
      ]) {
        encoder.append(part);
      }
      kind = this.payloads.write(ticket, inputKey(ticket), encoder);
    } catch {
      return false;
    }
    Frame.setState(frame, SHARED);
    this.entries.set(frame, { ticket, offeredAt: now(), deposited: kind === BY_PORT });
    this.ring.newestShared = Math.max(this.ring.newestShared, order);
    this.parts.offers.publish(ticket, kind, order, itemId, extras.ticket);
    return true;
  }

  /**
   * Takes the outcome of a child that its thief has finished. If the outcome could not be sent back, the child becomes
   * private and runs again here, so that being stolen never changes what a child gives.
   */
  private harvest(frame: Frame): void {
    const { offers } = this.parts;
    const { ticket } = this.entries.get(frame) as Entry;
    const format = offers.formatOf(ticket);
    const outcome = (format & FINAL) === 0 ? this.payloads.read(ticket, outcomeKey(ticket), 1) : undefined;
    offers.release(ticket);
    this.entries.delete(frame);
    this.target = this.fullTarget;
    if ((format & WAS_ASYNC) !== 0) Frame.markAsync(frame);
    if (outcome !== undefined) {
      Frame.settle(frame, (format & THROWN) === 0 ? FULFILLED : REJECTED, outcome[0]);
    } else {
      Frame.setState(frame, PRIVATE);
      if (Frame.isAwaited(frame)) this.runLater(frame);
    }
  }

  private discard({ ticket }: Entry): void {
    this.parts.port.post({ type: 'discard', keys: [inputKey(ticket), outcomeKey(ticket)] });
  }
}

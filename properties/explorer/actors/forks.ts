/** A worker's stack of forking tasks: the shipped `Offers`, called as `fork` and `join` call them. */

import { DONE, indexOfTicket, NO_OFFER, Offers, STOLEN, STOLEN_ASYNC } from '../../../src/protocol/fork/offers.js';
import { BYTES, THROWN } from '../../../src/protocol/memory/format.js';
import { ALIGNMENT, RETIRE, SLOT_ID } from '../../../src/protocol/memory/layout.js';
import { slotBase } from '../../../src/protocol/memory/slot.js';
import type { Claimant } from '../../../src/protocol/queue/claimant.js';
import { RUNNING, WAITING } from '../../../src/protocol/sleep/parking.js';
import { ALIVE, check, type Turn } from '../engine/program.js';
import { itemOf, nameOfTag, type Tree } from './scenario.js';
import type { World } from './world.js';

/** A task is the root's tag and its path from the root, a digit for each level. That is its input; negated, its result. */
const TAG_LIMIT = 1000;

const childOf = (task: number, index: number): number =>
  (Math.floor(task / TAG_LIMIT) * 10 + index + 1) * TAG_LIMIT + (task % TAG_LIMIT);
const pathOf = (task: number): string[] => (task < TAG_LIMIT ? [] : [...String(Math.floor(task / TAG_LIMIT))]);

/** `A1.2.1` is the first child of the second child of `A1`. */
export const nameOfTask = (task: number): string => [nameOfTag(task % TAG_LIMIT), ...pathOf(task)].join('.');

interface Frame {
  task: number;
  /** The offer that it was stolen from, or `NO_OFFER`. */
  ticket: number;
  /** The nearest stolen frame that it runs inline in, itself included. */
  lineage: number;
  /** The children not yet joined, with `NO_OFFER` for one that stayed private. */
  children: number[];
  renewed: boolean;
  stage: 'forking' | 'working' | 'joining' | 'asleep' | 'failing';
}

export class Forks {
  readonly offers: Offers;
  /** The stack has overflowed, perhaps in the middle of a transition. */
  broken = false;

  private readonly world: World;
  private readonly area: number;
  private readonly claimant: Claimant;
  private frames: Frame[] = [];

  constructor(world: World, area: number, claimant: Claimant) {
    this.world = world;
    this.area = area;
    this.claimant = claimant;
    this.offers = new Offers(world.memory, claimant.parking);
  }

  isActive(): boolean {
    return this.frames.length > 0;
  }

  enter(tag: number): void {
    this.push(tag, NO_OFFER, NO_OFFER);
  }

  anyOnOffer(): boolean {
    return this.world.memory.layout.dimensions.offers > 0 && this.offers.find(this.area, () => true) !== NO_OFFER;
  }

  stealAny(): boolean {
    return this.world.memory.layout.dimensions.offers > 0 && this.steal(() => true);
  }

  /** Whether this worker sleeps in a join although its child has stopped, or has a descendant on offer. */
  oversleeps(): boolean {
    const frame = this.frames.at(-1);
    return frame?.stage === 'asleep' && !this.mustWait(frame.children.at(-1) as number);
  }

  /** A parent that has been evicted ends the turn that it is in, and does not wait for children that it has lost. */
  turns(): Turn[] {
    const { at, scenario } = this.world;
    const frame = this.frames.at(-1) as Frame;
    const turns = this.turnsIn(frame);
    if (!scenario.evictions || frame.children.length === 0) return turns;
    const life = at.life + this.area;
    return turns.map((turn) => ({
      ...turn,
      when: (memory) => memory[life] === ALIVE && (turn.when?.(memory) ?? true),
    }));
  }

  private turnsIn(frame: Frame): Turn[] {
    const { at, scenario } = this.world;
    const name = nameOfTask(frame.task);
    const turn = (verb: string, code: () => void, rest?: Partial<Turn>): Turn => ({
      name: `${verb} ${name}`,
      timing: 'prompt',
      run: () => this.atUserDepth(code),
      ...rest,
    });
    const waiter = at.waiter + 1 + this.area;
    if (this.claimant.doomed) return [];
    if (frame.stage === 'forking') return [turn('forks in', () => this.fork(frame))];
    if (frame.stage === 'joining') return [turn('joins in', () => this.join(frame))];
    if (frame.stage === 'failing') return [turn('fails', () => this.fail(frame))];
    if (frame.stage === 'asleep')
      return [turn('wakes in', () => this.wake(frame), { when: (memory) => !memory[waiter] })];
    const turns = [turn('has worked on', () => this.join(frame), { timing: 'eventual' })];
    if (scenario.stalls && frame.ticket !== NO_OFFER && !frame.renewed)
      turns.push(turn('sends a heartbeat in', () => this.heartbeat(frame), { timing: 'optional' }));
    if (!scenario.throws) return turns;
    const fault = { timing: 'optional', budget: at.throws } as const;
    turns.push(turn('throws in', () => this.fail(frame), fault));
    if (frame.ticket !== NO_OFFER)
      turns.push(turn('awaits in', () => this.offers.markAsync(frame.ticket, this.area), fault));
    return turns;
  }

  private atUserDepth(code: () => void): void {
    const { bus, words, memory } = this.world;
    const completed = bus.atUserDepth(() => {
      // A turn's first access is made as it begins; this idle one lets the stack overflow before the turn's first write.
      void words[memory.layout.areas[this.area].base + RETIRE];
      code();
    });
    if (completed) return;
    this.broken = true;
    this.frames = [];
  }

  private treeOf(task: number): Tree | undefined {
    const root = this.world.scenario.items[itemOf(task % TAG_LIMIT)]?.forks;
    return pathOf(task).reduce((tree, digit) => tree?.[Number(digit) - 1], root);
  }

  private push(task: number, ticket: number, lineage: number): void {
    const stage = this.treeOf(task)?.length ? 'forking' : 'working';
    this.frames.push({ task, ticket, lineage, children: [], renewed: false, stage });
  }

  private fork(frame: Frame): void {
    for (const index of (this.treeOf(frame.task) as Tree).keys()) {
      const ticket = this.offers.reserve(this.area);
      frame.children.push(ticket);
      if (ticket === NO_OFFER) continue;
      this.world.writeBytes(this.offers.bytesOf(ticket), ALIGNMENT, childOf(frame.task, index));
      this.offers.publish(ticket, BYTES, index, frame.task % TAG_LIMIT, frame.lineage);
    }
    frame.stage = 'working';
  }

  private heartbeat(frame: Frame): void {
    const { words, ghosts, at, memory } = this.world;
    const root = frame.task % TAG_LIMIT;
    const now = words[at.clock];
    frame.renewed = true;
    for (let slot = 0; slot < memory.layout.slotCount; slot++) {
      if (ghosts[slotBase(memory, slot) + SLOT_ID] !== root) continue;
      this.claimant.cells.heartbeatAsThief(slot, now);
      // An orphan's heartbeat renews nothing, and neither does that of a child whose root has returned.
      if (this.offers.phaseOf(frame.ticket) === STOLEN) ghosts[at.renewedAt + root] = now;
    }
  }

  private join(frame: Frame): void {
    const ticket = frame.children.at(-1);
    const child = childOf(frame.task, frame.children.length - 1);
    frame.stage = 'joining';
    if (ticket === undefined) {
      this.leave(frame, false);
    } else if (ticket === NO_OFFER || this.offers.takeBack(ticket)) {
      frame.children.pop();
      this.push(child, NO_OFFER, frame.lineage);
    } else {
      this.joinStolen(frame, ticket, child);
    }
  }

  private joinStolen(frame: Frame, ticket: number, child: number): void {
    const { offers, world } = this;
    const phase = offers.phaseOf(ticket);
    if (phase === STOLEN_ASYNC) {
      frame.stage = 'failing';
    } else if (phase === DONE) {
      const result = world.readBytes(offers.bytesOf(ticket), ALIGNMENT);
      check(result === -child, `the join of ${nameOfTask(child)} got a result that is not its own`);
      if ((offers.formatOf(ticket) & THROWN) !== 0) frame.stage = 'failing';
      offers.release(ticket);
      frame.children.pop();
    } else if (phase === STOLEN && !this.steal((offer) => offers.descendsFrom(offer, ticket))) {
      const { parking } = this.claimant;
      parking.announce(this.area, WAITING);
      const asleep =
        this.mustWait(ticket) && world.bus.waitAsync(world.memory.words, parking.wordOf(this.area), WAITING);
      if (asleep) frame.stage = 'asleep';
      else parking.announce(this.area, RUNNING);
    }
  }

  private mustWait(ticket: number): boolean {
    const { offers } = this;
    if (offers.phaseOf(ticket) !== STOLEN) return false;
    return offers.find(this.area, (offer) => offers.descendsFrom(offer, ticket)) === NO_OFFER;
  }

  private wake(frame: Frame): void {
    this.claimant.parking.announce(this.area, RUNNING);
    frame.stage = 'joining';
  }

  private steal(wanted: (ticket: number) => boolean): boolean {
    const { offers } = this;
    const ticket = offers.find(this.area, wanted);
    if (ticket === NO_OFFER || !offers.steal(ticket, this.area)) return false;
    const task = this.world.readBytes(offers.bytesOf(ticket), ALIGNMENT);
    const genuine = task >= TAG_LIMIT && offers.rootOf(ticket) === task % TAG_LIMIT;
    check(genuine, `worker ${this.area} started a child on bytes that are not its input`);
    this.push(task, ticket, ticket);
    return true;
  }

  private fail(frame: Frame): void {
    const { ghosts, at } = this.world;
    for (const ticket of frame.children.splice(0)) {
      if (ticket !== NO_OFFER && this.offers.abandon(ticket)) ghosts[at.orphans + this.indexOf(ticket)] = ticket + 1;
    }
    this.leave(frame, true);
  }

  private leave({ task, ticket }: Frame, thrown: boolean): void {
    const { offers, world } = this;
    if (ticket !== NO_OFFER) {
      const name = nameOfTask(task);
      const fate = world.at.childFate + this.indexOf(ticket);
      const input = world.bus.observe(() => world.readBytes(offers.bytesOf(ticket), ALIGNMENT));
      check(input === task, `the offer of ${name} was reused while it ran`);
      world.writeBytes(offers.bytesOf(ticket), ALIGNMENT, -task);
      if (!offers.finish(ticket, BYTES | (thrown ? THROWN : 0))) {
        this.claimant.doomed = true;
        return;
      }
      check(world.ghosts[fate] !== -(ticket + 1), `worker ${this.area} went on after it was doomed for ${name}`);
      world.ghosts[fate] = ticket + 1;
    }
    this.frames.pop();
    const parent = this.frames.at(-1);
    if (thrown && ticket === NO_OFFER && parent) parent.stage = 'failing';
  }

  private indexOf(ticket: number): number {
    return this.offers.ownerOf(ticket) * this.world.memory.layout.dimensions.offers + indexOfTicket(ticket);
  }
}

/** The main thread: the shipped `SlotTable`, called as the pool calls it, with the least policy that exercises it. */

import { indexOfTicket, NO_OFFER, Offers } from '../../../src/protocol/fork/offers.js';
import { NO_ROOM } from '../../../src/protocol/memory/arena.js';
import { BY_PORT, BYTES, KIND_MASK } from '../../../src/protocol/memory/format.js';
import {
  FIRST_OWN_LANE,
  NORMAL_LANE,
  REDELIVERY_LANE,
  SLOT_ID,
  SLOT_VALUE,
} from '../../../src/protocol/memory/layout.js';
import { ALONE, NO_OWNER, ownerOf, slotBase, WATCHED } from '../../../src/protocol/memory/slot.js';
import { evictWorker, reclaimWorker } from '../../../src/protocol/queue/lost-worker.js';
import type { OutboxReader } from '../../../src/protocol/queue/outbox.js';
import { type AckSink, type Claim, SlotTable } from '../../../src/protocol/queue/slot-table.js';
import type { AsyncWait } from '../../../src/protocol/sleep/async-wait.js';
import { ASLEEP, DOZING, Doorbell } from '../../../src/protocol/sleep/doorbell.js';
import { PARKED } from '../../../src/protocol/sleep/parking.js';
import { type Actor, ALIVE, check, EXITED, TERMINATING, type Turn } from '../engine/program.js';
import { attemptOf, itemOf, makeTag, nameOfItem, nameOfTag } from './scenario.js';
import { RETURNED, UNSTARTED, WITHDRAWN, type World } from './world.js';

export const NO_SLOT = -1;

export interface ItemState {
  /** The current attempt. */
  tag: number;
  /** `NO_SLOT` while it waits for room, and once it has settled. */
  slot: number;
  lane: number;
  suspect: boolean;
  settled: boolean;
}

export class Coordinator implements Actor, AckSink<number> {
  readonly slotTable: SlotTable<number>;
  readonly offers: Offers;
  readonly items: ItemState[] = [];
  phase: 'draining' | 'drowsy' | 'asleep' | 'dozing' | 'judging' = 'asleep';

  private readonly world: World;
  private readonly doorbell: Doorbell;
  /** Items that wait for a slot or for bytes. */
  private waiting: number[] = [];
  /** Fenced attempts that were still running. */
  private inGrace: { tag: number; slot: number }[] = [];
  private acksRead = 0;
  private readonly wait: AsyncWait;

  constructor(world: World) {
    this.world = world;
    this.slotTable = new SlotTable(world.memory, this);
    this.offers = new Offers(world.memory, this.slotTable.parking);
    this.doorbell = new Doorbell(world.doorbell);
    for (const area of this.areas()) this.slotTable.openArea(area, area);
    this.wait = world.newWait(() => this.drain());
    this.doorbell.trySleep(ASLEEP, this.wait, () => false);
    world.words[world.at.waiter] = world.at.doorbell + 1;
  }

  turns(): Turn[] {
    const { at } = this.world;
    if (this.phase === 'draining') return [{ name: 'drains', timing: 'prompt', run: () => this.drain() }];
    if (this.phase === 'judging') return [{ name: 'checks leases', timing: 'prompt', run: () => this.judge() }];
    const turns = [...this.callerTurns(), ...this.workerTurns(), ...this.timerTurns()];
    if (this.phase === 'drowsy') turns.push({ name: 'dozes', timing: 'prompt', run: () => this.sleep(DOZING) });
    else turns.push({ name: 'wakes', timing: 'prompt', when: (memory) => !memory[at.waiter], run: this.wait.notified });
    return turns;
  }

  accept(tag: number, ack: OutboxReader): void {
    const item = this.items[itemOf(tag)];
    check(tag !== undefined && !item.settled, 'an item was acked twice');
    check(item.tag === tag, `the stale ack of ${nameOfTag(tag)} was accepted`);
    this.readResult(tag, ack);
    this.settle(item);
    if (this.world.scenario.publishesInDrain) this.publishWaiting();
  }

  drop(tag: number, ack: OutboxReader): void {
    const item = this.items[itemOf(tag)];
    check(item.settled || item.tag !== tag, `the ack of ${nameOfTag(tag)}, a current attempt, was dropped`);
    this.readResult(tag, ack);
    this.endGrace(tag);
  }

  /** An input that is moved exists once, so it may leave only for the thread that has claimed its item. */
  fetch(tag: number, slot: number, area: number): void {
    const { words, ghosts, at, bus } = this.world;
    const claimant = bus.observe(() => this.slotTable.claimantOf(slot));
    check(claimant === area, `the input of ${nameOfTag(tag)} went to worker ${area}, which had not claimed it`);
    check(ghosts[at.inputOnPort + tag] === 0, `the input of ${nameOfTag(tag)} was sent twice`);
    this.acksRead++;
    words[at.inputOnPort + tag] = 1;
  }

  private areas(): number[] {
    return this.world.memory.layout.areas.map((_, area) => area);
  }

  private callerTurns(): Turn[] {
    const { at, scenario } = this.world;
    const specs = scenario.items;
    const turns: Turn[] = [];
    if (this.items.length < specs.length) {
      const name = `submits ${nameOfItem(this.items.length)}`;
      const sleepers = scenario.parked && this.items.length === 0 ? this.areas() : [];
      const when = (memory: Int32Array): boolean => sleepers.every((area) => memory[at.waiter + 1 + area] !== 0);
      turns.push({ name, timing: 'eventual', when, run: () => this.submit() });
    }
    for (const [index, item] of this.items.entries()) {
      if (!specs[index].cancellable || item.settled) continue;
      turns.push({ name: `cancels ${nameOfItem(index)}`, timing: 'optional', run: () => this.cancel(index) });
    }
    return turns;
  }

  private workerTurns(): Turn[] {
    const { at, scenario } = this.world;
    const turns: Turn[] = [];
    for (const area of this.areas()) {
      const when = (memory: Int32Array): boolean => memory[at.life + area] === EXITED;
      turns.push({ name: `sees worker ${area} exit`, timing: 'prompt', when, run: () => this.afterExit(area) });
      if (scenario.evictions) turns.push(this.evictionTurn(area));
      if (!scenario.retirements) continue;
      const run = (): void => this.slotTable.retire(area);
      turns.push({ name: `retires worker ${area}`, timing: 'optional', budget: at.retirements, run });
    }
    return turns;
  }

  private evictionTurn(area: number): Turn {
    const { at } = this.world;
    return {
      name: `gives up on worker ${area}`,
      timing: 'optional',
      budget: at.evictions,
      when: (memory) => memory[at.life + area] === ALIVE,
      run: () => this.evict(area),
    };
  }

  private timerTurns(): Turn[] {
    const { at, scenario, memory } = this.world;
    const turns: Turn[] = [];
    const tick = { name: 'lets a lease period pass', run: () => this.tick() };
    if (scenario.stalls) turns.push({ ...tick, timing: 'optional', budget: at.stalls });
    if (scenario.items.some((item) => item.hangs)) turns.push({ ...tick, timing: 'eventual', budget: at.hanging });
    if (this.phase === 'dozing') turns.push({ name: 'drains on a timer', timing: 'eventual', run: () => this.drain() });
    for (const { tag, slot } of this.inGrace) {
      turns.push({ name: `ends the grace of ${nameOfTag(tag)}`, timing: 'eventual', run: () => this.doom(tag, slot) });
    }
    for (let offer = 0; offer < scenario.workers * memory.layout.dimensions.offers; offer++) {
      const when = (words: Int32Array): boolean => words[at.orphans + offer] !== 0;
      turns.push({ name: 'ends the grace of an orphan', timing: 'eventual', when, run: () => this.doomOrphan(offer) });
    }
    if (scenario.timers) turns.push(this.maintenanceTurn());
    return turns;
  }

  /** A real pool's maintenance runs whenever items wait. Here it is only for a blocked worker, so it hides no other fault. */
  private maintenanceTurn(): Turn {
    const { at, memory } = this.world;
    const slots = this.items.map((item) => item.slot).filter((slot) => slot !== NO_SLOT);
    const parkWords = this.areas().map((area) => this.slotTable.parking.wordOf(area));
    return {
      name: 'runs maintenance',
      timing: 'eventual',
      when: (words) =>
        words[at.inTimer] > 0 &&
        parkWords.some((word) => words[word] === PARKED) &&
        slots.some((slot) => ownerOf({ ...memory, words }, slot) === NO_OWNER),
      run: () => this.slotTable.parking.wakeAll(),
    };
  }

  private submit(): void {
    const specs = this.world.scenario.items;
    do {
      const index = this.items.length;
      const { lane = NORMAL_LANE, suspect = false } = specs[index];
      this.items.push({ tag: makeTag(index, 1), slot: NO_SLOT, lane, suspect, settled: false });
      this.waiting.push(index);
    } while (specs[this.items.length]?.withPrevious);
    this.publishWaiting();
  }

  private publishWaiting(): void {
    this.waiting = this.waiting.filter((index) => !this.items[index].settled && !this.publish(index));
  }

  private publish(index: number): boolean {
    const { slotTable, world } = this;
    const { inputBytes = 0, watched, hangs } = world.scenario.items[index];
    const item = this.items[index];
    const lane = slotTable.lanes[item.lane];
    const slot = slotTable.reserve(lane, inputBytes);
    if (slot === NO_ROOM) return false;
    const base = slotBase(world.memory, slot);
    world.words[base + SLOT_ID] = item.tag;
    if (inputBytes > 0) {
      world.words[base + SLOT_VALUE] = slotTable.bytesOf(slot);
      world.writeBytes(slotTable.bytesOf(slot), inputBytes, item.tag);
    }
    item.slot = slot;
    slotTable.publish(lane, slot, item.tag, (watched || hangs ? WATCHED : 0) | (item.suspect ? ALONE : 0));
    return true;
  }

  private drain(): void {
    this.doorbell.announceAwake();
    let drained = 0;
    for (const area of this.areas()) drained += this.slotTable.drain(area, Number.POSITIVE_INFINITY);
    this.publishWaiting();
    if (drained > 0 && this.world.scenario.dozes) this.phase = 'drowsy';
    else this.sleep(ASLEEP);
  }

  private sleep(depth: typeof ASLEEP | typeof DOZING): void {
    const hasAcks = (): boolean => this.areas().some((area) => this.slotTable.unreadAcks(area) > 0);
    this.phase = 'draining';
    if (this.doorbell.trySleep(depth, this.wait, hasAcks)) this.phase = depth === ASLEEP ? 'asleep' : 'dozing';
  }

  private readResult(tag: number, ack: OutboxReader): void {
    const { world } = this;
    const kind = ack.format & KIND_MASK;
    this.acksRead++;
    if (kind === BY_PORT) {
      check(world.words[world.at.resultOnPort + tag] === 1, `the result of ${nameOfTag(tag)} was not on its port`);
      world.ghosts[world.at.resultOnPort + tag] = 0;
      return;
    }
    const { resultBytes = 0 } = world.scenario.items[itemOf(tag)];
    const result = kind === BYTES ? world.readBytes(ack.bytesOffset(), resultBytes) : ack.inlineValue();
    check(result === tag, `${nameOfTag(tag)} was acked with a result that is not its own`);
  }

  private settle(item: ItemState): void {
    item.settled = true;
    item.slot = NO_SLOT;
  }

  private redeliver(index: number, suspect: boolean): void {
    const item = this.items[index];
    if (this.world.scenario.items[index].atMostOnce) {
      this.settle(item);
      return;
    }
    item.tag = makeTag(index, attemptOf(item.tag) + 1);
    item.slot = NO_SLOT;
    item.suspect ||= suspect;
    if (item.lane < FIRST_OWN_LANE) item.lane = REDELIVERY_LANE;
    this.waiting.push(index);
  }

  private cancel(index: number): void {
    const { ghosts, at } = this.world;
    const item = this.items[index];
    const { tag, slot } = item;
    if (slot !== NO_SLOT && this.slotTable.withdraw(slot)) {
      check(ghosts[at.fate + tag] === UNSTARTED, `${nameOfTag(tag)} was withdrawn after it had started`);
      ghosts[at.fate + tag] = WITHDRAWN;
    } else if (slot !== NO_SLOT) {
      this.fence(tag, slot);
    }
    this.settle(item);
    this.publishWaiting();
  }

  private fence(tag: number, slot: number): void {
    if (!this.slotTable.fence(slot)) return;
    this.offers.alert(this.slotTable.claimantOf(slot));
    this.inGrace.push({ tag, slot });
  }

  private endGrace(tag: number): void {
    this.inGrace = this.inGrace.filter((attempt) => attempt.tag !== tag);
  }

  private doom(tag: number, slot: number): void {
    const { ghosts, at } = this.world;
    const area = this.slotTable.claimantOf(slot);
    this.endGrace(tag);
    if (!this.slotTable.doom(slot)) return;
    check(ghosts[at.fate + tag] !== RETURNED, `worker ${area} was doomed for ${nameOfTag(tag)}, which had returned`);
    ghosts[at.doomed + area] = 1;
    this.terminate(area);
  }

  private doomOrphan(offer: number): void {
    const { ghosts, at } = this.world;
    const ticket = ghosts[at.orphans + offer] - 1;
    ghosts[at.orphans + offer] = 0;
    const thief = this.offers.doom(ticket);
    if (thief === NO_OFFER) return;
    check(ghosts[at.childFate + offer] !== ticket + 1, `worker ${thief} was doomed for a child that had finished`);
    ghosts[at.childFate + offer] = -(ticket + 1);
    this.terminate(thief);
  }

  private terminate(area: number): void {
    const { ghosts, at } = this.world;
    if (ghosts[at.life + area] === ALIVE) ghosts[at.life + area] = TERMINATING;
  }

  /** The lease is shorter than one tick of the clock, so every stamp from before the tick has expired. */
  private tick(): void {
    this.world.words[this.world.at.clock]++;
    this.phase = 'judging';
  }

  private judge(): void {
    const { slotTable } = this;
    const { ghosts, words, at, bus } = this.world;
    const now = words[at.clock];
    for (const area of this.areas()) {
      const finished = this.acksRead + bus.observe(() => slotTable.unreadAcks(area));
      const renewed = this.items.filter(({ tag }) => ghosts[at.renewedAt + tag] === now).map(({ tag }) => tag);
      for (const { item: tag, slot, renewedAt } of slotTable.leases(area)) {
        if (renewedAt >= now) continue;
        const name = nameOfTag(tag);
        check(this.acksRead >= finished, `the lease of ${name} expired while an earlier ack lay unread`);
        check(!renewed.includes(tag), `the lease of ${name} expired in spite of a heartbeat`);
        check(ghosts[at.claimedAt + tag] < now, `the lease of ${name} expired by an older claim's stamp`);
        this.checkClaimed(tag, slot, area);
        ghosts[at.expiredAt + tag] = now;
        this.fence(tag, slot);
        this.redeliver(itemOf(tag), false);
      }
    }
    this.publishWaiting();
    this.phase = 'draining';
  }

  private checkClaimed(tag: number, slot: number, area: number): void {
    const item = this.items[itemOf(tag)];
    const claimant = this.world.bus.observe(() => this.slotTable.claimantOf(slot));
    check(!item.settled && item.tag === tag, `${nameOfTag(tag)} was charged after it had ended`);
    check(claimant === area, `${nameOfTag(tag)} was charged to worker ${area}, which had not claimed it`);
  }

  private evict(area: number): void {
    this.slotTable.retire(area);
    this.terminate(area);
    const fenceAll = (claims: Claim<number>[]): void => {
      for (const { item: tag, slot, fenced } of claims) {
        if (fenced) continue;
        this.slotTable.fence(slot);
        this.redeliver(itemOf(tag), claims.length > 1);
      }
    };
    evictWorker(this, area, fenceAll, (ticket) => this.noteOrphan(area, ticket));
    this.publishWaiting();
    this.phase = 'draining';
  }

  private noteOrphan(owner: number, ticket: number): void {
    const { ghosts, at, memory } = this.world;
    ghosts[at.orphans + owner * memory.layout.dimensions.offers + indexOfTicket(ticket)] = ticket + 1;
  }

  private afterExit(area: number): void {
    const { ghosts, at } = this.world;
    const onClaim = ({ item: tag, slot, fenced }: Claim<number>): void => {
      if (!fenced) this.checkClaimed(tag, slot, area);
    };
    const claims = reclaimWorker(this, area, onClaim, (ticket) => this.noteOrphan(area, ticket));
    for (const { item: tag, fenced } of claims) {
      if (fenced) this.endGrace(tag);
      else this.redeliver(itemOf(tag), claims.length > 1);
    }
    this.publishWaiting();
    this.slotTable.openArea(area, area);
    ghosts[at.doomed + area] = 0;
    ghosts[at.life + area] = ALIVE;
    this.phase = 'draining';
  }
}

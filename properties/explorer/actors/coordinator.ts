/** The main thread: the shipped `Ledger`, called as the pool calls it, with the least policy that exercises it. */
import { NO_ROOM } from '../../../src/protocol/arena.js';
import { ASLEEP, DOZING, Doorbell } from '../../../src/protocol/doorbell.js';
import { BYTES, KIND_MASK, PARCEL } from '../../../src/protocol/format.js';
import { FIRST_OWN_LANE, NORMAL_LANE, REDELIVERY_LANE, SLOT_ID, SLOT_VALUE } from '../../../src/protocol/layout.js';
import { type AckSink, Ledger } from '../../../src/protocol/ledger.js';
import { indexOfTicket, NO_OFFER, Offers } from '../../../src/protocol/offers.js';
import type { OutboxReader } from '../../../src/protocol/outbox.js';
import { PARKED } from '../../../src/protocol/parking.js';
import { ALONE, NO_OWNER, ownerOf, slotBase, WATCHED } from '../../../src/protocol/slot.js';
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
  readonly ledger: Ledger<number>;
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
  private waitPending = true;

  constructor(world: World) {
    this.world = world;
    this.ledger = new Ledger(world.memory, this);
    this.offers = new Offers(world.memory, this.ledger.parking);
    this.doorbell = new Doorbell(world.doorbell);
    for (const berth of this.berths()) this.ledger.openBerth(berth, berth);
    this.doorbell.announce(ASLEEP);
    world.words[world.at.waiter] = world.at.doorbell + 1;
  }

  turns(): Turn[] {
    const { at } = this.world;
    if (this.phase === 'draining') return [{ name: 'drains', timing: 'prompt', run: () => this.drain() }];
    if (this.phase === 'judging') return [{ name: 'checks leases', timing: 'prompt', run: () => this.judge() }];
    const turns = [...this.callerTurns(), ...this.workerTurns(), ...this.timerTurns()];
    if (this.phase === 'drowsy') turns.push({ name: 'dozes', timing: 'prompt', run: () => this.sleep(DOZING) });
    else turns.push({ name: 'wakes', timing: 'prompt', when: (memory) => !memory[at.waiter], run: () => this.wake() });
    return turns;
  }

  accept(tag: number, ack: OutboxReader): void {
    const item = this.items[itemOf(tag)];
    check(tag !== undefined && !item.settled, 'an item was acked twice');
    check(item.tag === tag, `the stale ack of ${nameOfTag(tag)} was accepted`);
    this.readResult(tag, ack);
    this.settle(item);
  }

  drop(tag: number, ack: OutboxReader): void {
    const item = this.items[itemOf(tag)];
    check(item.settled || item.tag !== tag, `the ack of ${nameOfTag(tag)}, a current attempt, was dropped`);
    this.readResult(tag, ack);
    this.endGrace(tag);
  }

  fetch(tag: number): void {
    this.acksRead++;
    this.world.words[this.world.at.parcelOnPort + tag] = 1;
  }

  private berths(): number[] {
    return this.world.memory.layout.berths.map((_, berth) => berth);
  }

  private callerTurns(): Turn[] {
    const { at, scenario } = this.world;
    const specs = scenario.items;
    const turns: Turn[] = [];
    if (this.items.length < specs.length) {
      const name = `submits ${nameOfItem(this.items.length)}`;
      const sleepers = scenario.parked && this.items.length === 0 ? this.berths() : [];
      const when = (memory: Int32Array): boolean => sleepers.every((berth) => memory[at.waiter + 1 + berth] !== 0);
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
    for (const berth of this.berths()) {
      const when = (memory: Int32Array): boolean => memory[at.life + berth] === EXITED;
      turns.push({ name: `sees worker ${berth} exit`, timing: 'prompt', when, run: () => this.afterExit(berth) });
      if (scenario.evictions) turns.push(this.evictionTurn(berth));
      if (!scenario.retirements) continue;
      const run = (): void => this.ledger.retire(berth);
      turns.push({ name: `retires worker ${berth}`, timing: 'optional', budget: at.retirements, run });
    }
    return turns;
  }

  private evictionTurn(berth: number): Turn {
    const { at } = this.world;
    return {
      name: `gives up on worker ${berth}`,
      timing: 'optional',
      budget: at.evictions,
      when: (memory) => memory[at.life + berth] === ALIVE,
      run: () => this.evict(berth),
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
    for (let offer = 0; offer < scenario.workers * memory.layout.shape.offers; offer++) {
      const when = (words: Int32Array): boolean => words[at.orphans + offer] !== 0;
      turns.push({ name: 'ends the grace of an orphan', timing: 'eventual', when, run: () => this.doomOrphan(offer) });
    }
    if (scenario.timers) turns.push(this.patrolTurn());
    return turns;
  }

  /** The real patrol runs whenever items wait. Here it runs only for a blocked worker, so that it hides no other fault. */
  private patrolTurn(): Turn {
    const { at, memory } = this.world;
    const slots = this.items.map((item) => item.slot).filter((slot) => slot !== NO_SLOT);
    const parkWords = this.berths().map((berth) => this.ledger.parking.wordOf(berth));
    return {
      name: 'patrols',
      timing: 'eventual',
      when: (words) =>
        words[at.inTimer] > 0 &&
        parkWords.some((word) => words[word] === PARKED) &&
        slots.some((slot) => ownerOf({ ...memory, words }, slot) === NO_OWNER),
      run: () => this.ledger.parking.wakeAll(),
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
    const { ledger, world } = this;
    const { inputBytes = 0, watched, hangs } = world.scenario.items[index];
    const item = this.items[index];
    const lane = ledger.lanes[item.lane];
    const slot = ledger.reserve(lane, inputBytes);
    if (slot === NO_ROOM) return false;
    const base = slotBase(world.memory, slot);
    world.words[base + SLOT_ID] = item.tag;
    if (inputBytes > 0) {
      world.words[base + SLOT_VALUE] = ledger.bytesOf(slot);
      world.writeBytes(ledger.bytesOf(slot), inputBytes, item.tag);
    }
    item.slot = slot;
    ledger.publish(lane, slot, item.tag, (watched || hangs ? WATCHED : 0) | (item.suspect ? ALONE : 0));
    return true;
  }

  private wake(): void {
    this.waitPending = false;
    this.drain();
  }

  private drain(): void {
    this.doorbell.announceAwake();
    let drained = 0;
    for (const berth of this.berths()) drained += this.ledger.drain(berth, Number.POSITIVE_INFINITY);
    this.publishWaiting();
    if (drained > 0 && this.world.scenario.dozes) this.phase = 'drowsy';
    else this.sleep(ASLEEP);
  }

  /** A wait that is still pending from an earlier sleep serves again. */
  private sleep(depth: typeof ASLEEP | typeof DOZING): void {
    this.doorbell.announce(depth);
    this.phase = 'draining';
    if (depth === ASLEEP && this.berths().some((berth) => this.ledger.unreadAcks(berth) > 0)) return;
    this.waitPending ||= this.world.bus.waitAsync(this.world.doorbell, 0, depth);
    if (this.waitPending) this.phase = depth === ASLEEP ? 'asleep' : 'dozing';
  }

  private readResult(tag: number, ack: OutboxReader): void {
    const { world } = this;
    const kind = ack.format & KIND_MASK;
    this.acksRead++;
    if (kind === PARCEL) {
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
    if (slot !== NO_SLOT && this.ledger.withdraw(slot)) {
      check(ghosts[at.fate + tag] === UNSTARTED, `${nameOfTag(tag)} was withdrawn after it had started`);
      ghosts[at.fate + tag] = WITHDRAWN;
    } else if (slot !== NO_SLOT) {
      this.fence(tag, slot);
    }
    this.settle(item);
    this.publishWaiting();
  }

  private fence(tag: number, slot: number): void {
    if (!this.ledger.fence(slot)) return;
    this.offers.alert(this.ledger.claimantOf(slot));
    this.inGrace.push({ tag, slot });
  }

  private endGrace(tag: number): void {
    this.inGrace = this.inGrace.filter((attempt) => attempt.tag !== tag);
  }

  private doom(tag: number, slot: number): void {
    const { ghosts, at } = this.world;
    const berth = this.ledger.claimantOf(slot);
    this.endGrace(tag);
    if (!this.ledger.doom(slot)) return;
    check(ghosts[at.fate + tag] !== RETURNED, `worker ${berth} was doomed for ${nameOfTag(tag)}, which had returned`);
    ghosts[at.doomed + berth] = 1;
    this.terminate(berth);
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

  private terminate(berth: number): void {
    const { ghosts, at } = this.world;
    if (ghosts[at.life + berth] === ALIVE) ghosts[at.life + berth] = TERMINATING;
  }

  /** The lease is shorter than one tick of the clock, so every stamp from before the tick has expired. */
  private tick(): void {
    this.world.words[this.world.at.clock]++;
    this.phase = 'judging';
  }

  private judge(): void {
    const { ledger } = this;
    const { ghosts, words, at, bus } = this.world;
    const now = words[at.clock];
    for (const berth of this.berths()) {
      const finished = this.acksRead + bus.observe(() => ledger.unreadAcks(berth));
      const renewed = this.items.filter(({ tag }) => ghosts[at.renewedAt + tag] === now).map(({ tag }) => tag);
      for (const { item: tag, slot, renewedAt } of ledger.leases(berth)) {
        if (renewedAt >= now) continue;
        const name = nameOfTag(tag);
        check(this.acksRead >= finished, `the lease of ${name} expired while an earlier ack lay unread`);
        check(!renewed.includes(tag), `the lease of ${name} expired in spite of a heartbeat`);
        check(ghosts[at.claimedAt + tag] < now, `the lease of ${name} expired by an older claim's stamp`);
        this.checkClaimed(tag, slot, berth);
        ghosts[at.expiredAt + tag] = now;
        this.fence(tag, slot);
        this.redeliver(itemOf(tag), false);
      }
    }
    this.publishWaiting();
    this.phase = 'draining';
  }

  private checkClaimed(tag: number, slot: number, berth: number): void {
    const item = this.items[itemOf(tag)];
    const claimant = this.world.bus.observe(() => this.ledger.claimantOf(slot));
    check(!item.settled && item.tag === tag, `${nameOfTag(tag)} was charged after it had ended`);
    check(claimant === berth, `${nameOfTag(tag)} was charged to worker ${berth}, which had not claimed it`);
  }

  private evict(berth: number): void {
    this.ledger.retire(berth);
    this.terminate(berth);
    const claims = this.ledger.claimsOf(berth);
    for (const { item: tag, slot, fenced } of claims) {
      if (fenced) continue;
      this.ledger.fence(slot);
      this.redeliver(itemOf(tag), claims.length > 1);
    }
    this.noteOrphans(berth, this.offers.evict(berth));
    this.publishWaiting();
    this.phase = 'draining';
  }

  private noteOrphans(owner: number, tickets: number[]): void {
    const { ghosts, at, memory } = this.world;
    for (const ticket of tickets) {
      ghosts[at.orphans + owner * memory.layout.shape.offers + indexOfTicket(ticket)] = ticket + 1;
    }
  }

  private afterExit(berth: number): void {
    const { ghosts, at } = this.world;
    this.noteOrphans(berth, this.offers.reclaim(berth));
    const claims = this.ledger.reclaim(berth, ({ item: tag, slot, fenced }) => {
      if (!fenced) this.checkClaimed(tag, slot, berth);
    });
    for (const { item: tag, fenced } of claims) {
      if (fenced) this.endGrace(tag);
      else this.redeliver(itemOf(tag), claims.length > 1);
    }
    this.publishWaiting();
    this.ledger.openBerth(berth, berth);
    ghosts[at.doomed + berth] = 0;
    ghosts[at.life + berth] = ALIVE;
    this.phase = 'draining';
  }
}

/** A worker thread: the shipped `Claimant`, called as the worker's loop calls it. */
import { NO_ROOM } from '../../../src/protocol/memory/arena.js';
import { BY_PORT, BYTES, FETCH, INTEGER } from '../../../src/protocol/memory/format.js';
import { SLOT_ID, SLOT_VALUE } from '../../../src/protocol/memory/layout.js';
import { ALONE, slotBase, slotOfHint, WATCHED } from '../../../src/protocol/memory/slot.js';
import { Claimant, NOTHING } from '../../../src/protocol/queue/claimant.js';
import type { AsyncWait } from '../../../src/protocol/sleep/async-wait.js';
import { Doorbell } from '../../../src/protocol/sleep/doorbell.js';
import { PARKED, SEARCHING } from '../../../src/protocol/sleep/parking.js';
import { type Actor, ALIVE, check, EXITED, type Turn } from '../engine/program.js';
import { Forks } from './forks.js';
import { attemptOf, type ItemSpec, itemOf, makeTag, mayServe, nameOfTag } from './scenario.js';
import { RETURNED, STARTED, UNSTARTED, WITHDRAWN, type World } from './world.js';

export interface Attempt {
  hint: number;
  /** 0 until the slot has been read. */
  tag: number;
  stage: 'claimed' | 'fetching' | 'running';
  renewed: boolean;
}

type Phase = 'looking' | 'searching' | 'parking' | 'blocked' | 'asleep' | 'in a task' | 'in a timer' | 'forking';

/** What an area holds: a thread, or nothing between an exit and the next start. */
export class Area implements Actor {
  worker: Worker | undefined = undefined;
  private readonly world: World;
  private readonly area: number;

  constructor(world: World, area: number) {
    this.world = world;
    this.area = area;
  }

  turns(): Turn[] {
    if (this.worker) return this.worker.turns();
    const life = this.world.at.life + this.area;
    const exit = (): void => {
      this.worker = undefined;
      this.world.words[life] = EXITED;
    };
    const run = (): void => {
      this.worker = new Worker(this.world, this.area, exit);
    };
    return [{ name: 'starts up', timing: 'eventual', when: (memory) => memory[life] === ALIVE, run }];
  }
}

export class Worker {
  readonly area: number;
  readonly claimant: Claimant;
  readonly forks: Forks;
  /** By cell. */
  readonly attempts: (Attempt | undefined)[];
  phase: Phase = 'looking';

  private readonly world: World;
  private readonly doorbell: Doorbell;
  private readonly exit: () => void;
  /** The cell whose synchronous task is on the stack. */
  private cellInTask = -1;
  private signalsSeen = 0;
  private announced = true;
  private readonly wait: AsyncWait;
  private stampedAt = 0;

  constructor(world: World, area: number, exit: () => void) {
    this.world = world;
    this.area = area;
    this.exit = exit;
    this.wait = world.newWait(() => this.look());
    this.doorbell = new Doorbell(world.doorbell);
    this.claimant = new Claimant(world.memory, this.doorbell, area, area, () => this.readClock());
    this.claimant.batchLimit = world.scenario.batch ?? 2;
    this.claimant.ownLaneFirst = world.scenario.ownLaneFirst ?? false;
    this.forks = new Forks(world, area, this.claimant);
    this.attempts = new Array(world.memory.layout.dimensions.cells).fill(undefined);
    this.signalsSeen = this.claimant.cells.signalCount();
  }

  turns(): Turn[] {
    const prompt = (name: string, run: () => void): Turn[] => [{ name, timing: 'prompt', run }];
    switch (this.phase) {
      case 'looking':
        return [...prompt('looks for work', () => this.look()), ...this.asyncTurns()];
      case 'searching':
        return [...prompt('spins', () => this.search()), ...prompt('parks', () => this.park())];
      case 'parking':
        return prompt('parks', () => this.park());
      case 'blocked':
        return this.asyncTurns();
      case 'asleep':
        return [...this.sleeperTurns(), ...this.asyncTurns()];
      case 'in a timer':
        return [{ name: 'ends its timer', timing: 'optional', run: () => this.setTimer(false) }];
      case 'in a task':
        return this.taskTurns(this.cellInTask);
      case 'forking':
        return this.forks.isActive() ? this.forks.turns() : prompt('leaves the tree', () => this.leaveTree());
    }
  }

  isBusy(): boolean {
    return this.attempts.some((attempt) => attempt !== undefined);
  }

  mayClaim(): boolean {
    const alone = this.attempts.some((attempt) => attempt && (attempt.hint & ALONE) !== 0);
    if (this.isBusy() && (alone || !this.attempts.includes(undefined) || this.isSignalled())) return false;
    return !this.claimant.doomed && !this.claimant.isRetired();
  }

  private specOf(attempt: Attempt): ItemSpec {
    return this.world.scenario.items[itemOf(attempt.tag)];
  }

  private hangs(attempt: Attempt): boolean {
    return this.specOf(attempt).hangs === true && attemptOf(attempt.tag) === 1;
  }

  private sleeperTurns(): Turn[] {
    const { at, scenario } = this.world;
    const waiter = at.waiter + 1 + this.area;
    const turns: Turn[] = [
      { name: 'wakes', timing: 'prompt', when: (memory) => !memory[waiter], run: this.wait.notified },
    ];
    if (scenario.timers) {
      turns.push({ name: 'runs a long timer', timing: 'optional', budget: at.timers, run: () => this.setTimer(true) });
    }
    return turns;
  }

  private asyncTurns(): Turn[] {
    return this.attempts.flatMap((attempt, cell) => (attempt ? this.taskTurns(cell) : []));
  }

  private taskTurns(cell: number): Turn[] {
    const { at, scenario } = this.world;
    const attempt = this.attempts[cell] as Attempt;
    const name = nameOfTag(attempt.tag);
    if (attempt.stage === 'claimed') return [{ name: 'reads its slot', timing: 'prompt', run: () => this.open(cell) }];
    if (attempt.stage === 'fetching') {
      const onPort = at.inputOnPort + attempt.tag;
      const when = (memory: Int32Array): boolean => memory[onPort] === 1;
      return [{ name: `gets the input of ${name}`, timing: 'prompt', when, run: () => this.receive(cell) }];
    }
    const timing = this.hangs(attempt) ? 'optional' : 'eventual';
    const turns: Turn[] = [{ name: `returns from ${name}`, timing, run: () => this.finish(cell) }];
    if (scenario.stalls && this.specOf(attempt).watched && !this.hangs(attempt) && !attempt.renewed) {
      turns.push({ name: `renews the lease of ${name}`, timing: 'optional', run: () => this.heartbeat(cell) });
    }
    return turns;
  }

  private readClock(): number {
    this.stampedAt = this.world.words[this.world.at.clock];
    return this.stampedAt;
  }

  private setTimer(running: boolean): void {
    this.world.ghosts[this.world.at.inTimer] += running ? 1 : -1;
    this.phase = running ? 'in a timer' : 'asleep';
  }

  private isSignalled(): boolean {
    const { cells } = this.claimant;
    const signals = cells.signalCount();
    if (signals === this.signalsSeen) return false;
    if (this.attempts.some((attempt, cell) => attempt && cells.isSignalled(cell))) return true;
    this.signalsSeen = signals;
    return false;
  }

  private stopSearching(): void {
    if (!this.announced) return;
    this.announced = false;
    this.claimant.stopSearching(false);
  }

  private look(): void {
    this.phase = 'blocked';
    if (this.claimant.doomed) return;
    const mayClaim = this.mayClaim();
    if (mayClaim && this.claim()) {
      this.phase = 'in a task';
    } else if (!this.isBusy() && this.claimant.isRetired()) {
      this.stopSearching();
      this.exit();
    } else if (!mayClaim) {
      this.stopSearching();
    } else if (!this.isBusy() && this.forks.stealAny()) {
      this.stopSearching();
      this.phase = 'forking';
    } else if (!this.isBusy()) {
      this.doorbell.ringIfDozing();
      this.phase = this.world.scenario.spins ? 'searching' : 'parking';
    } else {
      this.phase = 'parking';
    }
  }

  private claim(): boolean {
    const { ghosts, at, memory } = this.world;
    const busy = this.isBusy();
    const cell = this.attempts.indexOf(undefined);
    const doomedWhileIdle = !busy && ghosts[at.doomed + this.area] === 1;
    const hint = this.claimant.claim(cell, busy);
    const { stampedAt } = this;
    this.stampedAt = 0;
    this.claimant.claimWasStolen = false;
    if (hint === NOTHING) return false;
    check(!busy || (hint & ALONE) === 0, `worker ${this.area} claimed a suspect with another item in flight`);
    check(!doomedWhileIdle && !this.claimant.doomed, `worker ${this.area} claimed an item after it was doomed`);
    if ((hint & WATCHED) !== 0) {
      const tag = ghosts[slotBase(memory, slotOfHint(hint)) + SLOT_ID];
      const expiredAt = ghosts[at.expiredAt + tag];
      check(
        expiredAt === 0 || stampedAt < expiredAt,
        `the lease of ${nameOfTag(tag)} expired by an older claim's stamp`,
      );
      ghosts[at.claimedAt + tag] = stampedAt;
    }
    this.announced = false;
    this.attempts[cell] = { hint, tag: 0, stage: 'claimed', renewed: false };
    this.cellInTask = cell;
    return true;
  }

  private search(): void {
    this.announced = true;
    this.claimant.startSearching(SEARCHING);
    this.phase = this.claimant.hasWork(false) || this.forks.anyOnOffer() ? 'looking' : 'parking';
  }

  private park(): void {
    const busy = this.isBusy();
    this.announced = true;
    this.phase = 'looking';
    if (this.claimant.trySleep(PARKED, busy, this.wait, () => !busy && this.forks.anyOnOffer())) this.phase = 'asleep';
  }

  private readInput(hint: number): number {
    const { world } = this;
    const base = slotBase(world.memory, slotOfHint(hint));
    const tag = world.words[base + SLOT_ID];
    check(attemptOf(tag) > 0, `worker ${this.area} claimed a slot that had not been written`);
    const { inputBytes } = world.scenario.items[itemOf(tag)];
    if (!inputBytes) return tag;
    const input = world.readBytes(world.words[base + SLOT_VALUE], inputBytes);
    check(input === tag, `${nameOfTag(tag)} read bytes that are not its own`);
    return tag;
  }

  private open(cell: number): void {
    const attempt = this.attempts[cell] as Attempt;
    attempt.tag = this.readInput(attempt.hint);
    if (!this.specOf(attempt).byPort) {
      this.start(cell);
      return;
    }
    attempt.stage = 'fetching';
    this.claimant.outbox.push(slotOfHint(attempt.hint), FETCH, undefined);
    this.doorbell.ringUrgently();
    this.resume();
  }

  private receive(cell: number): void {
    this.stopSearching();
    this.start(cell);
  }

  private start(cell: number): void {
    const { ghosts, at, scenario } = this.world;
    const attempt = this.attempts[cell] as Attempt;
    const { tag } = attempt;
    const { atMostOnce, async, forks, lane } = this.specOf(attempt);
    const name = nameOfTag(tag);
    check(ghosts[at.fate + tag] !== WITHDRAWN, `${name} started after it was withdrawn`);
    check(ghosts[at.fate + tag] === UNSTARTED, `${name} started twice`);
    ghosts[at.fate + tag] = STARTED;
    if (atMostOnce) check(ghosts[at.starts + itemOf(tag)]++ === 0, `${name} started, though it is at most once`);
    check(mayServe(this.area, lane), `${name} started on worker ${this.area}, which is not its own`);
    if (scenario.inOrder) this.checkOrder(tag);
    if (this.hangs(attempt)) ghosts[at.hanging]++;
    attempt.stage = 'running';
    this.cellInTask = cell;
    this.phase = forks ? 'forking' : 'in a task';
    if (forks) this.forks.enter(tag);
    else if (async) this.resume();
  }

  private checkOrder(tag: number): void {
    for (let item = 0; item < itemOf(tag); item++) {
      const earlier = makeTag(item, 1);
      const { cancellable } = this.world.scenario.items[item];
      const passed = !cancellable && this.world.ghosts[this.world.at.fate + earlier] === UNSTARTED;
      check(!passed, `${nameOfTag(tag)} started ahead of ${nameOfTag(earlier)}`);
    }
  }

  private heartbeat(cell: number): void {
    const { words, ghosts, at } = this.world;
    const attempt = this.attempts[cell] as Attempt;
    const now = words[at.clock];
    attempt.renewed = true;
    this.claimant.cells.heartbeat(cell, now);
    ghosts[at.renewedAt + attempt.tag] = now;
  }

  private finish(cell: number): void {
    const { world, claimant } = this;
    const { ghosts, at } = world;
    const attempt = this.attempts[cell] as Attempt;
    const { hint, tag } = attempt;
    const intact = world.bus.observe(() => this.readInput(hint)) === tag;
    check(intact, `the slot of ${nameOfTag(tag)} was reused while it ran`);
    claimant.ack(hint, cell, this.writeResult(attempt), tag);
    ghosts[at.fate + tag] = RETURNED;
    this.attempts[cell] = undefined;
    this.resume();
  }

  private writeResult(attempt: Attempt): number {
    const { world } = this;
    const { resultBytes } = this.specOf(attempt);
    if (!resultBytes) return INTEGER;
    const offset = this.claimant.outbox.reserve(resultBytes);
    if (offset === NO_ROOM) world.words[world.at.resultOnPort + attempt.tag] = 1;
    else world.writeBytes(offset, resultBytes, attempt.tag);
    return offset === NO_ROOM ? BY_PORT : BYTES;
  }

  /** After an overflow, the tree's frames are gone and only an exit can repair its offers. */
  private leaveTree(): void {
    const { broken } = this.forks;
    if (this.cellInTask >= 0) this.finish(this.cellInTask);
    this.resume();
    if (broken) this.exit();
  }

  private resume(): void {
    this.cellInTask = -1;
    this.phase = 'looking';
  }
}

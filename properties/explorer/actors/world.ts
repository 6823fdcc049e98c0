/** Lays out the words that the explorer's actors share: a group's memory, and the records that the checks read. */
import { ALIGNMENT, createMemory, type Dimensions, type Memory } from '../../../src/protocol/memory/layout.js';
import { AsyncWait } from '../../../src/protocol/sleep/async-wait.js';
import { Bus } from '../engine/bus.js';
import { ALIVE } from '../engine/program.js';
import { makeTag, type Scenario } from './scenario.js';

/** Every counter overflows, and every ring wraps, at its first step. */
export const COUNTER_START = 2 ** 31 - 1;

function dimensionsOf(scenario: Scenario): Dimensions {
  const { workers, slots = 2, cells = 1, generationBits = 2, offers = 2 } = scenario;
  const capacity = Math.max(2, slots);
  const lane = { slots, ringCapacity: capacity, arenaBytes: slots * ALIGNMENT };
  return {
    threads: workers,
    areas: workers,
    cells,
    normalLane: lane,
    sideLane: lane,
    ownLane: lane,
    dequeCapacity: capacity,
    outboxBytes: 2 * ALIGNMENT,
    offers: scenario.items.some((item) => item.forks) ? offers : 0,
    offerBytes: ALIGNMENT,
    generationBits,
    counterStart: COUNTER_START,
  };
}

/** Where each thing is in the explorer's one array of words. A group's own words come first. */
function placeWords(scenario: Scenario, { layout }: Memory) {
  const { workers, items } = scenario;
  let end = layout.words;
  const take = (count: number): number => {
    end += count;
    return end - count;
  };
  const tags = makeTag(items.length, 0);
  const offers = workers * layout.dimensions.offers;
  return {
    /** One word for every 8 bytes of the arenas, outboxes and offers. */
    payloads: take(layout.bytes / ALIGNMENT),
    doorbell: take(1),
    clock: take(1),
    /** By tag, as are the next: 1 while a message is on a port. */
    resultOnPort: take(tags),
    /** From here to `guardsEnd`, the words that decide which turns are possible. */
    inputOnPort: take(tags),

    /** From here on, ghosts. By thread, the coordinator first. */
    waiter: take(workers + 1),
    /** By worker. */
    life: take(workers),
    /** The faults that are still to come. */
    kills: take(1),
    overflows: take(1),
    stalls: take(1),
    throws: take(1),
    retirements: take(1),
    evictions: take(1),
    timers: take(1),
    /** Hangs that no lease check has seen yet, and timers that are running. */
    hanging: take(1),
    inTimer: take(1),
    /** By offer: one more than the ticket of an orphan to doom. */
    orphans: take(offers),
    guardsEnd: take(0),
    /** By worker. */
    doomed: take(workers),
    /** By item. */
    starts: take(items.length),
    /** By tag. */
    fate: take(tags),
    claimedAt: take(tags),
    renewedAt: take(tags),
    expiredAt: take(tags),
    /** By offer: one more than the ticket of a child that finished or, negated, was doomed. */
    childFate: take(offers),
    end,
  };
}

/** The values of a tag's `fate`. */
export const UNSTARTED = 0;
export const STARTED = 1;
export const RETURNED = 2;
export const WITHDRAWN = 3;

/** All that the actors share, and that never changes: the scenario, and their views of memory. */
export class World {
  readonly scenario: Scenario;
  readonly bus = new Bus();
  readonly at: ReturnType<typeof placeWords>;
  readonly initial: Int32Array;
  /** What the protocol's classes are given. */
  readonly memory: Memory;
  readonly doorbell: Int32Array;
  /** Any word, with each access a step, or with none. */
  readonly words: Int32Array;
  readonly ghosts: Int32Array;

  constructor(scenario: Scenario) {
    const { bus } = this;
    const real = createMemory(dimensionsOf(scenario));
    const { layout } = real;
    const at = placeWords(scenario, real);
    this.scenario = scenario;
    this.at = at;
    this.memory = {
      layout,
      words: bus.view(0, layout.words),
      floats: bus.view(0, 0),
      stamps: bus.view(0, layout.words / 2, { stride: 2 }),
    };
    this.doorbell = bus.view(at.doorbell, 1);
    this.words = bus.view(0, at.end);
    this.ghosts = bus.view(0, at.end, { ghost: true });

    this.initial = new Int32Array(at.end);
    this.initial.set(real.words);
    this.initial[at.clock] = 1;
    this.initial.fill(ALIVE, at.life, at.life + scenario.workers);
    for (const fault of ['kills', 'overflows', 'stalls', 'throws', 'retirements', 'evictions', 'timers'] as const) {
      this.initial[at[fault]] = scenario[fault] ?? 0;
    }
  }

  /** Nothing calls back here: the actor has a turn, once its `waiter` word is 0, in which it calls `notified`. */
  newWait(onWake: () => void): AsyncWait {
    // biome-ignore lint/suspicious/noThenProperty: a real promise would keep a callback for every wait of the search.
    const value = { then(): void {} };
    return new AsyncWait((...args) => ({ async: this.bus.waitAsync(...args), value }), onWake);
  }

  writeBytes(offset: number, size: number, value: number): void {
    for (let done = 0; done < size; done += ALIGNMENT) this.words[this.wordOfByte(offset + done)] = value;
  }

  /** What `writeBytes` wrote, or -1 if the bytes are a mixture. */
  readBytes(offset: number, size: number): number {
    const value = this.words[this.wordOfByte(offset)];
    for (let done = ALIGNMENT; done < size; done += ALIGNMENT) {
      if (this.words[this.wordOfByte(offset + done)] !== value) return -1;
    }
    return value;
  }

  private wordOfByte(offset: number): number {
    if (offset % ALIGNMENT !== 0) throw new RangeError(`a payload starts at byte ${offset}, which is not aligned`);
    return this.at.payloads + offset / ALIGNMENT;
  }
}

/** Names for the words of shared memory and for their values, so that a counter-example reads as prose. */
import * as layout from '../../../src/protocol/memory/layout.js';
import { areaOfOwner, NO_OWNER, ownerOf, slotOfHint } from '../../../src/protocol/memory/slot.js';
import { nameOfTask } from './forks.js';
import { makeTag, nameOfTag } from './scenario.js';
import { COUNTER_START, type World } from './world.js';

type Describe = (value: number) => string;

const LANES = ['normal', 'high', 'low', 'redelivery'];
const PARK_STATES = ['absent', 'running', 'searching', 'parked', 'waiting', 'woken'];
const CELL_PHASES = ['empty', 'held', 'signalled', 'doomed'];
const OFFER_PHASES = [
  'empty',
  'offered',
  'stolen',
  'stolen async',
  'done',
  'returned',
  'abandoned',
  'doomed',
  'seized',
];

const counter: Describe = (value) => String((value - COUNTER_START) | 0);
const hint: Describe = (value) => `slot ${slotOfHint(value)}`;
const payload: Describe = (value) => (value < 0 ? `result of ${nameOfTask(-value)}` : nameOfTask(value));

export class WordNames {
  private readonly words = new Map<number, [name: string, describe: Describe]>();
  private readonly world: World;

  constructor(world: World) {
    const { at, memory, scenario } = world;
    this.world = world;
    this.add(layout.SLEEPERS, 'sleepers');
    this.add(layout.SIDE_LANES, 'side lanes', (value) => `0b${value.toString(2)}`);
    this.add(layout.AREAS_USED, 'areas used');
    this.add(at.doorbell, 'doorbell', (value) => ['awake', 'asleep', 'dozing'][value]);
    this.add(at.clock, 'clock');
    for (const [index, lane] of memory.layout.lanes.entries()) {
      this.addQueue(lane.ring, `${LANES[index] ?? `own ${index - layout.FIRST_OWN_LANE}`} ring`, lane.ringCapacity);
    }
    for (let slot = 0; slot < memory.layout.slotCount; slot++) this.addSlot(slot);
    for (let area = 0; area < scenario.workers; area++) this.addArea(area);
    for (let word = at.payloads; word < at.doorbell; word++) {
      this.add(word, `bytes[${(word - at.payloads) * layout.ALIGNMENT}]`, payload);
    }
    for (let tag = 0; tag < makeTag(scenario.items.length, 0); tag++) {
      this.add(at.resultOnPort + tag, 'port', () => `result of ${nameOfTag(tag)}`);
      this.add(at.inputOnPort + tag, 'port', () => `input of ${nameOfTag(tag)}`);
    }
  }

  nameOf(word: number): string {
    return this.words.get(word)?.[0] ?? `word ${word}`;
  }

  describe(word: number, value: number): string {
    return (this.words.get(word)?.[1] ?? String)(value);
  }

  private add(word: number, name: string, describe: Describe = String): void {
    this.words.set(word, [name, describe]);
  }

  private addQueue(base: number, name: string, capacity: number): void {
    this.add(base + layout.QUEUE_HEAD, `${name} head`, counter);
    this.add(base + layout.QUEUE_TAIL, `${name} tail`, counter);
    for (let place = 0; place < capacity; place++) this.add(base + layout.QUEUE_HINTS + place, `${name} hint`, hint);
  }

  private addSlot(slot: number): void {
    const { memory } = this.world;
    const base = memory.layout.slots + slot * layout.SLOT_WORDS;
    this.add(base + layout.SLOT_STATE, `slot ${slot}`, (state) => {
      const owner = ownerOf({ ...memory, words: new Int32Array(base + 1).fill(state) }, slot);
      if (owner !== NO_OWNER) return `claimed by ${areaOfOwner(owner)}`;
      return state === 0 ? 'withdrawn' : 'ready';
    });
    this.add(base + layout.SLOT_ID, `slot ${slot} item`, nameOfTag);
    this.add(base + layout.SLOT_VALUE, `slot ${slot} offset`);
  }

  private addArea(area: number): void {
    const { areas, ackCapacity, dimensions } = this.world.memory.layout;
    const { base, acks, cells, offers } = areas[area];
    this.add(this.world.at.life + area, `worker ${area}`, () => 'exited');
    this.add(base + layout.PARK_WORD, `worker ${area}`, (value) => PARK_STATES[value]);
    this.add(base + layout.RETIRE, `retire ${area}`);
    this.add(base + layout.SIGNALS, `signals ${area}`, counter);
    this.add(base + layout.CLAIMS, `claims ${area}`, counter);
    this.add(base + layout.ATTENTION, `attention ${area}`);
    this.add(base + layout.OFFER_MASK, `offer mask ${area}`, (value) => `0b${value.toString(2)}`);
    this.add(base + layout.OUTBOX_TAIL, `outbox ${area} tail`, counter);
    this.add(base + layout.BYTES_FREED, `outbox ${area} bytes freed`);
    this.addQueue(base + layout.DEQUE, `deque ${area}`, dimensions.dequeCapacity);
    for (let word = 0; word < ackCapacity * layout.ACK_WORDS; word++) {
      this.add(acks + word, `ack ${['slot', 'format', 'value', 'size'][word % layout.ACK_WORDS]}`);
    }
    for (let cell = 0; cell < dimensions.cells; cell++) {
      const first = cells + cell * layout.CELL_WORDS;
      const name = `cell ${area}.${cell}`;
      this.add(first + layout.CELL_STATE, name, (value) => CELL_PHASES[value & 3]);
      this.add(first + layout.CELL_STARTED, `${name} stamp`, (value) => String(value / 1000));
      this.add(first + layout.CELL_BEAT, `${name} beat`, (value) => String(value / 1000));
    }
    for (let index = 0; index < dimensions.offers; index++) {
      const first = offers + index * layout.OFFER_WORDS;
      const name = `offer ${area}.${index}`;
      this.add(first + layout.OFFER_STATE, name, (value) => OFFER_PHASES[value & 15]);
      this.add(first + layout.OFFER_ORDER, `${name} order`);
      this.add(first + layout.OFFER_ROOT, `${name} root`, nameOfTag);
      this.add(first + layout.OFFER_PARENT, `${name} parent`);
      this.add(first + layout.OFFER_FORMAT, `${name} format`);
    }
  }
}

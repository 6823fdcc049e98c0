/**
 * Where everything lives in a group's shared memory. `docs/contributing/protocol.md` has the glossary and the argument.
 *
 *   words   header | lane rings | slot table | attempt times | area 0 | area 1 | …
 *   area    park word | retire flag, signals | counters | deque | outbox | cells | offers
 *   bytes   lane arenas | area 0: outbox bytes, offer bytes | area 1 | …
 *
 * An area is the memory of one worker thread, reused only after that thread's `exit`. Words that different threads
 * write are two cache lines apart, since processors fetch lines in pairs.
 */
import { allocateShared } from './allocate.js';

const GAP = 32;

/** Lanes, by index. A worker's own lane is `FIRST_OWN_LANE` plus its index in the group. */
export const NORMAL_LANE = 0;
export const HIGH_LANE = 1;
export const LOW_LANE = 2;
export const REDELIVERY_LANE = 3;
export const FIRST_OWN_LANE = 4;

/** Header: set while some worker may be parked. */
export const SLEEPERS = 0;
/** Header: a bit for each lane but the normal one that holds items; the own lanes share one. */
export const SIDE_LANES = GAP;
/** Header: one more than the highest index of an area that has had a thread. */
export const AREAS_USED = GAP + 1;
/** Header: advances when the coordinator wants running chunks to hand back what they have not started. */
export const SPLIT_TICK = GAP + 2;
const HEADER_WORDS = 2 * GAP;

/** A ring or deque: two counters, then the hints. */
export const QUEUE_HEAD = 0;
export const QUEUE_TAIL = GAP;
export const QUEUE_HINTS = 2 * GAP;

/** A slot. `VALUE` and `ID` are 64-bit floats; with a payload in bytes, `VALUE` is an offset and `COUNT` follows it. */
export const SLOT_STATE = 0;
export const SLOT_TASK = 1;
export const SLOT_FORMAT = 2;
export const SLOT_ATTEMPT = 3;
export const SLOT_VALUE = 4;
export const SLOT_COUNT = 5;
export const SLOT_ID = 6;
export const SLOT_WORDS = 8;

/** An ack. `VALUE` is a 64-bit float, or a position in the outbox's bytes followed by `SIZE`. */
export const ACK_SLOT = 0;
export const ACK_FORMAT = 1;
export const ACK_VALUE = 2;
export const ACK_SIZE = 3;
export const ACK_WORDS = 4;

/** A lease cell. The stamps are 64-bit microseconds, so they never wrap. */
export const CELL_STATE = 0;
export const CELL_PROGRESS = 1;
export const CELL_STARTED = 2;
export const CELL_BEAT = 4;
export const CELL_WORDS = 6;

/** An offer: a forked child that others may steal. */
export const OFFER_STATE = 0;
export const OFFER_ORDER = 1;
export const OFFER_ROOT = 2;
export const OFFER_PARENT = 3;
export const OFFER_FORMAT = 4;
export const OFFER_WORDS = 16;

/** In a worker's area: the word on which it sleeps, which is also written by whoever wakes it. */
export const PARK_WORD = 0;
/** In a worker's area: words that other threads write for the worker to read. */
export const RETIRE = GAP;
export const SIGNALS = GAP + 1;
/** Sends the worker's next `fork` or `join` down the slow path. Advice only: no promise rests on it. */
export const ATTENTION = GAP + 2;
export const BYTES_FREED = 2 * GAP;
/** In a worker's area: words that it alone writes. `BUSY_MS` is a 64-bit float, and `PULSE` is a stamp. */
export const OUTBOX_TAIL = 3 * GAP;
export const CLAIMS = 3 * GAP + 1;
export const STOLEN = 4 * GAP;
export const TASK_NANOS = 4 * GAP + 1;
export const BUSY_MS = 4 * GAP + 2;
export const PULSE = 4 * GAP + 4;
export const OFFER_MASK = 4 * GAP + 9;
export const DEQUE = 5 * GAP;

/** Payloads start at multiples of this, so that they can be copied by words. */
export const ALIGNMENT = 8;

export function padded(size: number): number {
  return (size + ALIGNMENT - 1) & -ALIGNMENT;
}

export interface LaneDimensions {
  slots: number;
  /** At least `slots`. The surplus absorbs the hints of cancelled items. */
  ringCapacity: number;
  arenaBytes: number;
}

/** The sizes of a group. Every capacity and byte count is a power of two. */
export interface Dimensions {
  threads: number;
  /** At least `threads`. The spare areas are for the replacements of threads that cannot be terminated. */
  areas: number;
  /** The lease cells in each area: one for each attempt that a worker may have in flight. */
  cells: number;
  normalLane: LaneDimensions;
  /** The high, low and redelivery lanes. */
  sideLane: LaneDimensions;
  ownLane: LaneDimensions;
  dequeCapacity: number;
  outboxBytes: number;
  /** At most 32. */
  offers: number;
  offerBytes: number;
  generationBits: number;
  /** Where every wrapping counter starts. */
  counterStart: number;
}

export interface LaneLayout extends LaneDimensions {
  ring: number;
  firstSlot: number;
  arena: number;
}

export interface AreaLayout {
  base: number;
  acks: number;
  cells: number;
  offers: number;
  outboxBytes: number;
  offerBytes: number;
}

/** Offsets are in words, except those into the bytes. Plain data, so that it can be posted to a worker. */
export interface Layout {
  dimensions: Dimensions;
  lanes: LaneLayout[];
  areas: AreaLayout[];
  slotCount: number;
  slots: number;
  times: number;
  ackCapacity: number;
  words: number;
  bytes: number;
}

export function nextPowerOfTwo(value: number): number {
  return value <= 1 ? 1 : 2 ** (32 - Math.clz32(value - 1));
}

export function layOut(dimensions: Dimensions): Layout {
  let words = HEADER_WORDS;
  let bytes = 0;
  let slotCount = 0;
  const takeWords = (count: number): number => {
    const start = words;
    words += Math.ceil(count / GAP) * GAP;
    return start;
  };
  const takeBytes = (count: number): number => {
    bytes += count;
    return bytes - count;
  };

  const { normalLane, sideLane, ownLane } = dimensions;
  const laneDimensions = [
    normalLane,
    sideLane,
    sideLane,
    sideLane,
    ...new Array<LaneDimensions>(dimensions.threads).fill(ownLane),
  ];
  const lanes = laneDimensions.map((lane): LaneLayout => {
    slotCount += lane.slots;
    return {
      ...lane,
      firstSlot: slotCount - lane.slots,
      ring: takeWords(QUEUE_HINTS + lane.ringCapacity),
      arena: takeBytes(lane.arenaBytes),
    };
  });
  const slots = takeWords(slotCount * SLOT_WORDS);
  const times = takeWords(slotCount * 4);

  // A slot is not reused until its ack has been read, so an outbox with a place for every slot is never full.
  const ackCapacity = nextPowerOfTwo(normalLane.slots + 3 * sideLane.slots + ownLane.slots);
  const areas = Array.from(
    { length: dimensions.areas },
    (): AreaLayout => ({
      base: takeWords(DEQUE + QUEUE_HINTS + dimensions.dequeCapacity),
      acks: takeWords(ackCapacity * ACK_WORDS),
      cells: takeWords(dimensions.cells * CELL_WORDS),
      offers: takeWords(dimensions.offers * OFFER_WORDS),
      outboxBytes: takeBytes(dimensions.outboxBytes),
      offerBytes: takeBytes(dimensions.offers * dimensions.offerBytes),
    }),
  );
  return { dimensions, lanes, areas, slotCount, slots, times, ackCapacity, words, bytes };
}

/** One thread's views of a group's words. */
export interface Memory {
  layout: Layout;
  words: Int32Array;
  floats: Float64Array;
  stamps: BigInt64Array;
}

export function openMemory(layout: Layout, buffer: SharedArrayBuffer): Memory {
  return {
    layout,
    words: new Int32Array(buffer, 0, layout.words),
    floats: new Float64Array(buffer, 0, layout.words / 2),
    stamps: new BigInt64Array(buffer, 0, layout.words / 2),
  };
}

export function createMemory(dimensions: Dimensions): Memory {
  const layout = layOut(dimensions);
  const memory = openMemory(layout, allocateShared(layout.words * Int32Array.BYTES_PER_ELEMENT));
  const queues = [...layout.lanes.map((lane) => lane.ring), ...layout.areas.map((area) => area.base + DEQUE)];
  const counters = [
    SPLIT_TICK,
    ...queues.flatMap((queue) => [queue + QUEUE_HEAD, queue + QUEUE_TAIL]),
    ...layout.areas.flatMap(({ base }) => [base + OUTBOX_TAIL, base + BYTES_FREED, base + CLAIMS, base + SIGNALS]),
  ];
  for (const counter of counters) memory.words[counter] = dimensions.counterStart;
  return memory;
}

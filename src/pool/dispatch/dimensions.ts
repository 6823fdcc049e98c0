import { type Dimensions, nextPowerOfTwo } from '../../protocol/memory/layout.js';
import { MAX_GENERATION_BITS } from '../../protocol/memory/slot.js';
import type { GroupSettings } from '../settings.js';

const MIB = 2 ** 20;
/** Areas for the replacements of threads that cannot be terminated. */
const SPARE_AREAS = 4;
/** Every counter wraps within a pool's first moments, so that wrapping is no rare path. */
const COUNTER_START = 2 ** 31 - 1024;

/** The sizes of a group's shared memory. Pages that are never touched cost nothing. */
export function dimensionsOf({ threads, concurrency }: GroupSettings): Dimensions {
  const lane = (leastSlots: number, inFlight: number, arenaBytes: number): Dimensions['normalLane'] => {
    const slots = nextPowerOfTwo(Math.max(leastSlots, 2 * inFlight));
    return { slots, ringCapacity: 2 * slots, arenaBytes };
  };
  return {
    threads,
    areas: threads + SPARE_AREAS,
    cells: concurrency,
    normalLane: lane(8192, threads * Math.max(concurrency, 64), 128 * MIB),
    sideLane: lane(2048, threads * concurrency, 16 * MIB),
    ownLane: lane(threads <= 16 ? 1024 : 128, concurrency, MIB),
    dequeCapacity: 64,
    outboxBytes: threads <= 32 ? 4 * MIB : MIB,
    offers: 32,
    offerBytes: 4096,
    generationBits: MAX_GENERATION_BITS,
    counterStart: COUNTER_START,
  };
}

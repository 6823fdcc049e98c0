/**
 * Stands in for `src/protocol/memory/layout.ts`, only to make a group's memory small. A few calls then fill lanes,
 * arenas and outboxes, and wrap every counter, which takes a real pool thousands.
 */
import {
  createMemory as create,
  type Dimensions,
  type LaneDimensions,
  type Memory,
  nextPowerOfTwo,
} from '../../../src/protocol/memory/layout.js';
import { record } from '../checks/record.js';

export * from '../../../src/protocol/memory/layout.js';

export function createMemory(real: Dimensions): Memory {
  const { spareSlots, bytes } = record.scenario.memory;
  const lane = (inFlight: number): LaneDimensions => {
    const slots = nextPowerOfTwo(2 * inFlight + spareSlots);
    return { slots, ringCapacity: slots, arenaBytes: bytes };
  };
  return create({
    ...real,
    normalLane: lane(real.threads * real.cells),
    sideLane: lane(real.threads * real.cells),
    ownLane: lane(real.cells),
    dequeCapacity: 4,
    outboxBytes: bytes,
    offers: 2,
    offerBytes: 256,
    generationBits: 2,
    counterStart: 2 ** 31 - 3,
  });
}

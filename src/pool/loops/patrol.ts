import { SPLIT_TICK } from '../../protocol/layout.js';
import type { Group } from '../group.js';

/** Makes running chunks look at the clock, and while there is a seat to spare, shows each how far it has come. */
export function patrolBatches(group: Group): void {
  const { ledger, memory, crew } = group;
  Atomics.add(memory.words, SPLIT_TICK, 1);
  if (!group.hasFreeSeat()) return;
  for (const { berth } of crew.threads) {
    for (const { item, slot, seat } of ledger.leases(berth)) {
      const position = Atomics.load(memory.words, ledger.seats[berth].progressIndex(seat));
      if (item.slot === slot) item.extras?.batch?.seenRunning?.(item, position);
    }
  }
}

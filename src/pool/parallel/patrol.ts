import { SPLIT_TICK } from '../../protocol/memory/layout.js';
import type { Group } from '../dispatch/dispatcher.js';

/** Makes running chunks look at the clock, and while there is a cell to spare, shows each how far it has come. */
export function patrolBatches(group: Group): void {
  const { slotTable, memory, crew } = group;
  Atomics.add(memory.words, SPLIT_TICK, 1);
  if (!group.hasFreeCell()) return;
  for (const { area } of crew.threads) {
    for (const { item, slot, cell } of slotTable.leases(area)) {
      const position = Atomics.load(memory.words, slotTable.cells[area].progressIndex(cell));
      if (item.slot === slot) item.extras?.batch?.seenRunning?.(item, position);
    }
  }
}

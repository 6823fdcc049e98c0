/** Looks in on running batches every few milliseconds, so that elements do not wait behind one that has turned slow. */
import { SPLIT_TICK } from '../../protocol/memory/layout.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { transition } from '../items/callbacks.js';
import type { Thread } from '../threads/thread.js';

/** Makes running chunks look at the clock, and while a worker has room, shows each batch how far it has come. */
export function maintainBatches(dispatcher: Dispatcher, threads: readonly Thread[]): void {
  const { group } = dispatcher;
  Atomics.add(group.memory.words, SPLIT_TICK, 1);
  if (!dispatcher.hasFreeCell()) return;
  for (const { area } of threads) {
    for (const { item, slot, cell } of transition(() => group.slotTable.leases(area))) {
      if (item.slot === slot) item.extras.batch?.seenRunning?.(item, group.batchPosition(area, cell));
    }
  }
}

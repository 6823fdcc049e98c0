/** Rejects the items that wait for a worker that is down, since they would otherwise wait for as long as the fault lasts. */
import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { transition } from '../items/callbacks.js';
import { DELAY } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';

/** Rejects what only worker `index` may run, and with `isLast` what any worker of its group may run too. */
export function rejectUnserved(
  dispatcher: Dispatcher,
  items: ItemStates,
  index: number,
  isLast: boolean,
  error: unknown,
): void {
  const { routes, slotTable } = dispatcher.group;
  const own = routes[FIRST_OWN_LANE + index];
  const unserved = isLast ? [own, ...routes.slice(0, FIRST_OWN_LANE)] : [own];
  transition(() => {
    // Held items go first, so that none of them is released by the end of another. A delay may outlast the fault.
    const held = items.held.toArray().filter(({ extras }) => (extras.holds & DELAY) === 0);
    const waiting = [held.reverse(), unserved.flatMap(({ backlog }) => backlog.toArray()), slotTable.currentItems()];
    for (const item of waiting.flat()) {
      if (item.state !== 'settled' && unserved.includes(item.route)) dispatcher.withdraw(item, error, 'unavailable');
    }
  });
}

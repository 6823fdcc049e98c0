/**
 * Finds which of the attempts that were lost together was to blame, by halving. They run again among other work, but
 * only half of them at a time. Those that are lost together once more are halved again, and the last few run alone.
 */
import { cohortAfterDeath } from '../../retry/suspicion.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { type Blame, COHORT, type Cohort, type Item } from '../items/item.js';

/** Suspects that take turns. A member keeps its turn until it settles, or an attempt of its own tells more of it. */
class Turns implements Cohort {
  private free: number;
  private readonly dispatcher: Dispatcher;
  private readonly waiting = new Set<Item>();

  constructor(turns: number, dispatcher: Dispatcher) {
    this.free = turns;
    this.dispatcher = dispatcher;
  }

  join(item: Item): void {
    const extras = item.ownExtras();
    extras.cohort = this;
    if (this.free > 0) {
      this.free--;
    } else {
      extras.holds |= COHORT;
      this.waiting.add(item);
    }
  }

  leave(item: Item): void {
    item.ownExtras().cohort = undefined;
    if (this.waiting.delete(item)) return;
    const [next] = this.waiting;
    if (this.waiting.delete(next)) this.dispatcher.release(next, COHORT);
    else this.free++;
  }
}

/**
 * The blame for each of several items that a thread had in flight. Each cohort among them is halved by itself, and so
 * are the newcomers, or the traffic around a culprit would keep its search from narrowing.
 */
export function shareBlame(items: readonly Item[], dispatcher: Dispatcher): Map<Item, Blame> {
  const sizes = new Map<Cohort | undefined, number>();
  for (const { extras } of items) sizes.set(extras.cohort, (sizes.get(extras.cohort) ?? 0) + 1);
  const blames = new Map<Cohort | undefined, Blame>();
  for (const [cohort, size] of sizes) {
    const turns = cohortAfterDeath(size);
    blames.set(cohort, turns === 1 ? 'suspect' : new Turns(turns, dispatcher));
  }
  return new Map(items.map((item) => [item, blames.get(item.extras.cohort) as Blame]));
}

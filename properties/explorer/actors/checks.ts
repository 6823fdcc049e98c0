/** What must hold once the threads have nothing prompt left to do. The checks on single steps are in the actors. */

import { EMPTY } from '../../../src/protocol/fork/offers.js';
import { SIDE_LANES } from '../../../src/protocol/memory/layout.js';
import { ALONE, isReady, NO_OWNER } from '../../../src/protocol/memory/slot.js';
import { ALIVE, check } from '../engine/program.js';
import { type Coordinator, NO_SLOT } from './coordinator.js';
import { mayServe, nameOfItem, nameOfTag } from './scenario.js';
import type { Worker } from './worker.js';
import type { World } from './world.js';

const TICKET_INDEX_BITS = 5;

/** Tasks may still be running, for any length of time. Nobody may be waiting for them needlessly. */
export function checkAtRest(world: World, coordinator: Coordinator, workers: Worker[]): void {
  const { ghosts, at } = world;
  for (const worker of workers) {
    const name = `worker ${worker.area}`;
    const asleep = worker.phase === 'asleep';
    const mayWait = coordinator.phase === 'dozing';
    check(
      mayWait || coordinator.slotTable.unreadAcks(worker.area) === 0,
      `the coordinator sleeps on an ack of ${name}`,
    );
    const evicted = world.scenario.evictions !== undefined && ghosts[at.life + worker.area] !== ALIVE;
    check(evicted || !worker.forks.oversleeps(), `${name} sleeps in a join that could go on`);
    if (!asleep) continue;
    check(worker.isBusy() || !worker.claimant.isRetired(), `${name} sleeps through its retirement`);
  }
  // A worker that is in a timer or being terminated may hold a wake-up, until maintenance or its exit passes it on.
  if (ghosts[at.inTimer] > 0 || workers.some(({ area }) => ghosts[at.life + area] !== ALIVE)) return;
  for (const worker of workers)
    if (worker.phase === 'asleep' && worker.mayClaim()) checkNoWorkFor(world, worker, coordinator);
}

function checkNoWorkFor({ memory }: World, worker: Worker, { items, slotTable }: Coordinator): void {
  const unclaimed = items.filter(({ slot }) => slot !== NO_SLOT && slotTable.claimantOf(slot) === NO_OWNER);
  for (const { tag, lane } of unclaimed) {
    const { ring } = slotTable.lanes[lane];
    const first = ring.isEmpty() ? 0 : ring.hintAt(ring.head());
    const behindSuspect = worker.isBusy() && (first & ALONE) !== 0 && isReady(memory, first);
    check(!mayServe(worker.area, lane) || behindSuspect, `worker ${worker.area} stays parked beside ${nameOfTag(tag)}`);
  }
  check(worker.isBusy() || !worker.forks.anyOnOffer(), `worker ${worker.area} stays parked beside a forked child`);
}

/** Nothing more is bound to happen, so everything must have settled and been given back. */
export function checkAtEnd(world: World, { items, slotTable, offers }: Coordinator): void {
  const { words, layout } = world.memory;
  for (const [index, item] of items.entries()) check(item.settled, `item ${nameOfItem(index)} is lost`);
  for (const lane of slotTable.lanes) {
    check(lane.occupied === 0, `a slot of lane ${lane.index} is never freed`);
    check(lane.arena.freeBytes() === lane.layout.arenaBytes, `bytes of lane ${lane.index} are never freed`);
  }
  check(words[SIDE_LANES] === 0, 'an empty lane is still marked');
  check(!slotTable.hasSharedWork() && !offers.anyListed(), 'maintenance still sees work, and will wake every worker');
  for (let area = 0; area < layout.areas.length; area++) {
    check(slotTable.openClaims(area) === 0, `worker ${area} is still counted as running something`);
    for (let index = 0; index < layout.dimensions.offers; index++) {
      check(offers.phaseOf((area << TICKET_INDEX_BITS) | index) === EMPTY, `an offer of worker ${area} is never freed`);
    }
  }
}

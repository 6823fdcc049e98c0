/** What must hold once the threads have nothing prompt left to do. The checks on single steps are in the actors. */
import { SIDE_LANES } from '../../../src/protocol/layout.js';
import { EMPTY } from '../../../src/protocol/offers.js';
import { ALONE, NO_OWNER } from '../../../src/protocol/slot.js';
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
    const name = `worker ${worker.berth}`;
    const asleep = worker.phase === 'asleep';
    const mayWait = coordinator.phase === 'dozing';
    check(mayWait || coordinator.ledger.unreadAcks(worker.berth) === 0, `the coordinator sleeps on an ack of ${name}`);
    const evicted = world.scenario.evictions !== undefined && ghosts[at.life + worker.berth] !== ALIVE;
    check(evicted || !worker.forks.oversleeps(), `${name} sleeps in a join that could go on`);
    if (!asleep) continue;
    check(worker.isBusy() || !worker.claimant.isRetired(), `${name} sleeps through its retirement`);
  }
  // A worker that is in a timer or being terminated may hold a wake-up, until the patrol or its exit passes it on.
  if (ghosts[at.inTimer] > 0 || workers.some(({ berth }) => ghosts[at.life + berth] !== ALIVE)) return;
  for (const worker of workers) if (worker.phase === 'asleep' && worker.mayClaim()) checkNoWorkFor(worker, coordinator);
}

function checkNoWorkFor(worker: Worker, { items, ledger }: Coordinator): void {
  const unclaimed = items.filter(({ slot }) => slot !== NO_SLOT && ledger.claimantOf(slot) === NO_OWNER);
  for (const { tag, lane } of unclaimed) {
    const { ring } = ledger.lanes[lane];
    const behindSuspect = worker.isBusy() && !ring.isEmpty() && (ring.hintAt(ring.head()) & ALONE) !== 0;
    check(
      !mayServe(worker.berth, lane) || behindSuspect,
      `worker ${worker.berth} stays parked beside ${nameOfTag(tag)}`,
    );
  }
  check(worker.isBusy() || !worker.forks.anyOnOffer(), `worker ${worker.berth} stays parked beside a forked child`);
}

/** Nothing more is bound to happen, so everything must have settled and been given back. */
export function checkAtEnd(world: World, { items, ledger, offers }: Coordinator): void {
  const { words, layout } = world.memory;
  for (const [index, item] of items.entries()) check(item.settled, `item ${nameOfItem(index)} is lost`);
  for (const lane of ledger.lanes) {
    check(lane.occupied === 0, `a slot of lane ${lane.index} is never freed`);
    check(lane.arena.freeBytes() === lane.layout.arenaBytes, `bytes of lane ${lane.index} are never freed`);
  }
  check(words[SIDE_LANES] === 0, 'an empty lane is still marked');
  check(!ledger.hasSharedWork() && !offers.anyListed(), 'the patrol still sees work, and will wake every worker');
  for (let berth = 0; berth < layout.berths.length; berth++) {
    check(ledger.openClaims(berth) === 0, `worker ${berth} is still counted as running something`);
    for (let index = 0; index < layout.shape.offers; index++) {
      check(
        offers.phaseOf((berth << TICKET_INDEX_BITS) | index) === EMPTY,
        `an offer of worker ${berth} is never freed`,
      );
    }
  }
}

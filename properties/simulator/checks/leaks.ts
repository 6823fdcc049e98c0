/** Checks that a pool with nothing left to do holds nothing, and that its counts add up. */
import type { PoolStats } from '../../../src/api/pool-types.js';
import { OFFER_MASK, OFFER_STATE, OFFER_WORDS } from '../../../src/protocol/memory/layout.js';
import { SlotTable } from '../../../src/protocol/queue/slot-table.js';
import { waiters } from '../machine/atomics.js';
import { machine } from '../machine/machine.js';
import { record } from './record.js';

/** The free slots and bytes are known only to the slot tables, which are noted here as they get their threads. */
const { openArea } = SlotTable.prototype;
SlotTable.prototype.openArea = function (area, worker): void {
  record.slotTables.set(this.memory.words.buffer, this);
  openArea.call(this, area, worker);
};

function checkMemory({ lanes, memory: { words, layout } }: SlotTable<unknown>): void {
  for (const { occupied, arena, index, layout: lane } of lanes) {
    record.check(occupied === 0 && arena.freeBytes() === lane.arenaBytes, 'no leaks', `lane ${index} is not empty`);
  }
  for (const { base, offers } of layout.areas) {
    const states = Array.from(
      { length: layout.dimensions.offers },
      (_, index) => words[offers + index * OFFER_WORDS + OFFER_STATE],
    );
    record.check(
      words[base + OFFER_MASK] === 0 && states.every((state) => (state & 15) === 0),
      'no leaks',
      'an offer is not free',
    );
  }
}

export function checkAtRest(stats: PoolStats): void {
  const check = record.check.bind(record);
  // The letter of a sticky broadcast is counted, but only its caller is told.
  const hasBroadcast = record.jobs.some(({ call }) => call.name === 'configure');
  const { counts } = record.verdict;
  check(machine.main.handles.size === 0, 'a good neighbour', 'an idle pool keeps the process alive');
  check(
    stats.queued + stats.running === 0,
    'no leaks',
    `an idle pool counts ${stats.queued} queued, ${stats.running} running`,
  );
  check(
    stats.workers.every(({ state }) => state === 'idle'),
    'no leaks',
    'an idle pool has a worker that is not idle',
  );
  check(stats.redelivered === (counts.redeliveries ?? 0), 'one victim', 'a redelivery was silent, or not counted');
  check(
    stats.deadLettered === (counts['dead letters'] ?? 0) || hasBroadcast,
    'one victim',
    'a dead letter was silent, or not counted',
  );
  check(
    (counts['workerExit events'] ?? 0) === record.workers.filter(({ hasExited }) => hasExited).length,
    'one victim',
    'a thread ended in silence',
  );
  for (const table of new Set(record.workers.map(({ boot }) => record.slotTables.get(boot.words))))
    checkMemory(table as SlotTable<unknown>);
}

export function checkClosed(): void {
  record.check(
    record.workers.every(({ hasExited }) => hasExited),
    'no leaks',
    'a thread outlives its pool',
  );
  record.check(
    ![...waiters()].some(({ thread }) => thread.isAlive),
    'no leaks',
    'a wait holds a closed pool in memory',
  );
}

/** The order in which the coordinator takes back the claims and the forked children of a worker that it has lost. */
import type { Offers } from '../fork/offers.js';
import type { Claim, SlotTable } from './slot-table.js';

interface Tables<Item> {
  readonly slotTable: SlotTable<Item>;
  readonly offers: Offers;
}

/** Hears of a child that still runs elsewhere, though its parent has gone. */
type OnOrphan = (ticket: number) => void;

/** After a worker's `exit`. The offers come first, so that the workers that the slot table wakes find them repaired. */
export function reclaimWorker<Item>(
  { slotTable, offers }: Tables<Item>,
  area: number,
  onClaim: (claim: Claim<Item>) => void,
  onOrphan: OnOrphan,
): Claim<Item>[] {
  for (const ticket of offers.reclaim(area)) onOrphan(ticket);
  return slotTable.reclaim(area, onClaim);
}

/**
 * For a worker that has been terminated and does not exit. `fenceAll` must fence each claim that is not fenced yet. That
 * comes first, so that no outcome counts of a parent whose children have been taken from it.
 */
export function evictWorker<Item>(
  { slotTable, offers }: Tables<Item>,
  area: number,
  fenceAll: (claims: Claim<Item>[]) => void,
  onOrphan: OnOrphan,
): void {
  fenceAll(slotTable.claimsOf(area));
  for (const ticket of offers.evict(area)) onOrphan(ticket);
}

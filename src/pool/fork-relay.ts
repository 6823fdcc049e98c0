import { SkuaError } from '../errors.js';
import type { ToCoordinator } from '../messages.js';
import type { Parcel } from '../parcel.js';
import { NO_OFFER } from '../protocol/offers.js';
import type { Coordinator } from './coordinator.js';
import type { Group } from './group.js';
import type { Thread } from './thread.js';

/** The coordinator's small part in fork-join: it passes parcels between workers, and stops orphans. */
export class ForkRelay {
  private readonly coordinator: Coordinator;
  private readonly group: Group;
  private readonly parcels = new Map<number, Parcel>();

  constructor(coordinator: Coordinator, group: Group) {
    this.coordinator = coordinator;
    this.group = group;
  }

  received(thread: Thread, message: ToCoordinator): void {
    if (message.type === 'deposit') this.parcels.set(message.key, message.parcel);
    else if (message.type === 'collect') this.collect(thread, message.key);
    else if (message.type === 'discard') for (const key of message.keys) this.parcels.delete(key);
    else if (message.type === 'orphan') this.stopAfterGrace(message.ticket);
  }

  /** After a worker's `exit`, and before the ledger wakes the others. */
  reclaim(berth: number): void {
    for (const ticket of this.group.offers.reclaim(berth)) this.stopAfterGrace(ticket);
  }

  /** For a thread that has been terminated and does not exit, once its items have been taken from it. */
  evict(berth: number): void {
    for (const ticket of this.group.offers.evict(berth)) this.stopAfterGrace(ticket);
  }

  /** With nothing unsettled, whatever is left was meant for a dead thread or a dropped child. */
  clear(): void {
    if (this.parcels.size > 0) this.parcels.clear();
  }

  private collect(thread: Thread, key: number): void {
    // The deposit was posted before the step that sent this worker for it, but on another port.
    if (!this.parcels.has(key)) for (const other of this.group.crew.threads) other.readMail();
    const parcel = this.parcels.get(key);
    this.parcels.delete(key);
    try {
      thread.post({ type: 'collected', parcel });
    } catch {
      // Without its parcel, the child is run by its owner.
      thread.post({ type: 'collected', parcel: undefined });
    }
  }

  private stopAfterGrace(ticket: number): void {
    const { timers, settings } = this.coordinator;
    const { offers, crew } = this.group;
    timers.after(settings.graceMs, () => {
      const thief = offers.doom(ticket);
      if (thief === NO_OFFER) return;
      const problem = `A forked child ran on for ${settings.graceMs} ms after its parent had gone`;
      crew.terminate(crew.inBerth(thief), 'terminated', new SkuaError('SKUA_WORKER_EXIT', problem));
    });
  }
}

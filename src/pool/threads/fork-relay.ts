import { SkuaError } from '../../api/errors.js';
import type { ToCoordinator } from '../../codec/port-messages.js';
import type { PortPayload } from '../../codec/port-payload.js';
import { NO_OFFER } from '../../protocol/fork/offers.js';
import type { Coordinator } from '../coordinator.js';
import type { Group } from '../dispatch/dispatcher.js';
import type { Thread } from './thread.js';

/** The coordinator's small part in fork-join: it passes payloads between workers, and stops orphans. */
export class ForkRelay {
  private readonly coordinator: Coordinator;
  private readonly group: Group;
  private readonly payloads = new Map<number, PortPayload>();

  constructor(coordinator: Coordinator, group: Group) {
    this.coordinator = coordinator;
    this.group = group;
  }

  received(thread: Thread, message: ToCoordinator): void {
    if (message.type === 'deposit') this.payloads.set(message.key, message.payload);
    else if (message.type === 'collect') this.collect(thread, message.key);
    else if (message.type === 'discard') for (const key of message.keys) this.payloads.delete(key);
    else if (message.type === 'orphan') this.stopAfterGrace(message.ticket);
  }

  /** After a worker's `exit`, and before the slot table wakes the others. */
  reclaim(area: number): void {
    for (const ticket of this.group.offers.reclaim(area)) this.stopAfterGrace(ticket);
  }

  /** For a thread that has been terminated and does not exit, once its items have been taken from it. */
  evict(area: number): void {
    for (const ticket of this.group.offers.evict(area)) this.stopAfterGrace(ticket);
  }

  /** With nothing unsettled, whatever is left was meant for a dead thread or a dropped child. */
  clear(): void {
    if (this.payloads.size > 0) this.payloads.clear();
  }

  private collect(thread: Thread, key: number): void {
    // The deposit was posted before the step that sent this worker for it, but on another port.
    if (!this.payloads.has(key)) for (const other of this.group.crew.threads) other.readMessages();
    const payload = this.payloads.get(key);
    this.payloads.delete(key);
    try {
      thread.post({ type: 'collected', payload });
    } catch {
      // Without its payload, the child is run by its owner.
      thread.post({ type: 'collected', payload: undefined });
    }
  }

  private stopAfterGrace(ticket: number): void {
    const { timers, settings } = this.coordinator;
    const { offers, crew } = this.group;
    timers.after(settings.graceMs, () => {
      const thief = offers.doom(ticket);
      if (thief === NO_OFFER) return;
      const problem = `A forked child ran on for ${settings.graceMs} ms after its parent had gone`;
      crew.terminate(crew.inArea(thief), 'terminated', new SkuaError('SKUA_WORKER_EXIT', problem));
    });
  }
}

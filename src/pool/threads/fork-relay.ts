/** The coordinator's small part in fork-join: it passes large values between workers, and stops orphaned children. */
import { SkuaError } from '../../api/errors.js';
import type { ToCoordinator } from '../../codec/port-messages.js';
import type { PortPayload } from '../../codec/port-payload.js';
import type { Timers } from '../../platform/timers.js';
import { NO_OFFER, type Offers } from '../../protocol/fork/offers.js';
import type { Supervisor } from './supervisor.js';
import type { Thread } from './thread.js';

interface Parts {
  offers: Offers;
  supervisor: Supervisor;
  timers: Timers;
  graceMsOf(rootId: number): number;
}

export class ForkRelay {
  private readonly parts: Parts;
  private readonly payloads = new Map<number, PortPayload>();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  received(thread: Thread, message: ToCoordinator): void {
    if (message.type === 'deposit') this.payloads.set(message.key, message.payload);
    else if (message.type === 'collect') this.collect(thread, message.key);
    else if (message.type === 'discard') for (const key of message.keys) this.payloads.delete(key);
    else if (message.type === 'orphan') this.stopAfterGrace(message.ticket);
  }

  /** With nothing unsettled, whatever is left was meant for a dead thread or a dropped child. */
  clear(): void {
    if (this.payloads.size > 0) this.payloads.clear();
  }

  private collect(thread: Thread, key: number): void {
    // The deposit was posted before the step that sent this worker for it, but on another port.
    if (!this.payloads.has(key)) for (const other of this.parts.supervisor.threads) other.readMessages();
    const payload = this.payloads.get(key);
    this.payloads.delete(key);
    try {
      thread.post({ type: 'collected', payload });
    } catch {
      // Without its payload, the child is run by its owner.
      thread.post({ type: 'collected', payload: undefined });
    }
  }

  /** Terminates the thread of an orphaned child that does not stop in time. */
  stopAfterGrace(ticket: number): void {
    const { timers, graceMsOf, offers, supervisor } = this.parts;
    const graceMs = graceMsOf(offers.rootOf(ticket));
    timers.after(graceMs, () => {
      const thief = offers.doom(ticket);
      if (thief === NO_OFFER) return;
      const problem = `A forked child ran on for ${graceMs} ms after its parent had gone`;
      supervisor.terminate(supervisor.inArea(thief), 'terminated', new SkuaError('SKUA_WORKER_EXIT', problem));
    });
  }
}

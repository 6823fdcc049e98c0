/** Replaces a thread that is blocked outside any task, by a timer that spins for instance, where no lease would notice. */
import { SkuaError } from '../../api/errors.js';
import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import { afterTransition, warn } from '../items/callbacks.js';
import type { GroupMemory } from '../threads/group-memory.js';
import type { Supervisor } from '../threads/supervisor.js';
import type { Thread } from '../threads/thread.js';

/** A healthy thread on a crowded machine may get no turn for a good while. */
const LEAST_SILENCE_MS = 1000;

export class HangDetector {
  private readonly group: GroupMemory;
  private readonly supervisor: Supervisor;
  /** The last ping to each thread, and how much work the thread had done by then. */
  private readonly pings = new WeakMap<Thread, { at: number; work: number }>();

  constructor(group: GroupMemory, supervisor: Supervisor) {
    this.group = group;
    this.supervisor = supervisor;
  }

  /** Pings a thread that leaves items waiting, or terminates it if it has not answered for `limitMs`. */
  check(thread: Thread, time: number, limitMs: number): void {
    const { slotTable, routes } = this.group;
    if (!thread.loaded || thread.ending !== undefined || slotTable.openClaims(thread.area) > 0) return;
    if (routes[FIRST_OWN_LANE + thread.index].lane.occupied === 0 && !slotTable.hasSharedWork()) return;
    const silenceMs = Math.max(limitMs, LEAST_SILENCE_MS);
    const ping = this.pings.get(thread);
    if (ping !== undefined && time - Math.max(ping.at, thread.inbox.heldBackAt(time)) < silenceMs) return;

    thread.readMessages();
    const isWorking = slotTable.claimsOf(thread.area).length > 0 || this.group.offers.isThief(thread.area);
    const work = slotTable.endedClaims(thread.area) + thread.stolen();
    if (isWorking) {
      this.pings.delete(thread);
    } else if (ping?.work === work && thread.owesPong) {
      const problem = `Worker ${thread.workerId} was blocked for over ${silenceMs} ms outside any task, and is replaced`;
      // Whatever it claims at the last moment is not to blame.
      this.supervisor.terminate(thread, 'terminated', new SkuaError('SKUA_WORKER_EXIT', problem));
      afterTransition(() => warn(problem));
    } else {
      this.pings.set(thread, { at: time, work });
      thread.ping();
    }
  }
}

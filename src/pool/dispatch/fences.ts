/** Takes running attempts away from one group's workers, and terminates a thread whose attempt ignores the signal. */
import { SkuaError } from '../../api/errors.js';
import type { SignalReason } from '../../codec/port-messages.js';
import { assert } from '../../platform/assert.js';
import { now } from '../../platform/clock.js';
import type { Timer, Timers } from '../../platform/timers.js';
import { timesOf } from '../../protocol/memory/slot.js';
import { transition } from '../items/callbacks.js';
import { StoredInput } from '../items/inputs.js';
import type { Item, Membership } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { Ending, Observers } from '../items/observers.js';
import type { GroupMemory } from '../threads/group-memory.js';
import type { Supervisor } from '../threads/supervisor.js';

/** An attempt whose outcome no longer counts, and that may still be running. */
interface Fenced {
  id: number;
  graceMs: number;
  attempt: number;
  grace: Timer | undefined;
  /** What happens when the grace is over. */
  expire?: () => void;
  /** Keeps the other items of its affinity value waiting. */
  block: Membership | undefined;
  /** Keeps a reader that has left its loop waiting. */
  reader?: Membership | undefined;
}

interface Parts {
  group: GroupMemory;
  supervisor: Supervisor;
  items: ItemStates;
  observers: Observers;
  timers: Timers;
  graceMs: number;
}

export class Fences {
  /** How many acks have come from fenced attempts. */
  staleAcks = 0;
  private readonly parts: Parts;
  private readonly fenced = new Map<number, Fenced>();
  /** The fenced slots of stuck threads, whose replacements have lease cells of their own. */
  private readonly stranded = new Set<number>();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  count(): number {
    return this.fenced.size;
  }

  /** How many places on the workers fenced attempts keep from other items. */
  cellsHeld(): number {
    return this.fenced.size - this.stranded.size;
  }

  /** The grace of a forked child, whose offer holds the low 32 bits of its item's id. */
  graceMsOf(rootId: number): number {
    for (const { id, graceMs } of this.fenced.values()) if ((id | 0) === rootId) return graceMs;
    return this.parts.graceMs;
  }

  /** Takes a claimed item out of its slot, so that its ack will be stale, and signals its task. */
  fence(item: Item, reason: SignalReason, outcome: Ending['outcome'], error: unknown): void {
    const { group, supervisor, items, timers } = this.parts;
    const { slotTable } = group;
    const { slot, extras, task } = item;
    const thread = supervisor.inArea(slotTable.claimantOf(slot));
    const graceMs = extras.graceMs ?? this.parts.graceMs;
    const fenced: Fenced = { id: item.id, graceMs, attempt: extras.attempt, grace: undefined, block: undefined };
    this.reportCutShort(item, thread.workerId, outcome, error);
    items.take(item);
    this.fenced.set(slot, fenced);
    if (!slotTable.fence(slot) || thread.stuck) return;
    fenced.block = extras.place?.block();
    fenced.reader = extras.reader?.fenced();
    const doom = (): void => {
      if (!slotTable.doom(slot)) return;
      const problem = `Task "${task.name}" had not ended ${graceMs} ms after it was signalled (${reason})`;
      supervisor.terminate(thread, 'terminated', new SkuaError('SKUA_WORKER_EXIT', problem));
    };
    fenced.expire = () => transition(doom);
    const awaitsInput = item.input instanceof StoredInput && item.input.isOwed;
    if (!awaitsInput) fenced.grace = timers.after(graceMs, fenced.expire);
    thread.post({ type: 'signal', slot, reason });
    group.offers.alert(thread.area);
  }

  /** An attempt cannot stop while it waits for its input, so its grace begins when it has had an answer. */
  answered(slot: number): void {
    const fenced = this.fenced.get(slot);
    if (fenced?.expire === undefined || this.stranded.has(slot)) return;
    const { timers } = this.parts;
    timers.cancel(fenced.grace);
    fenced.grace = timers.after(fenced.graceMs, fenced.expire);
  }

  /** Tells observers of an attempt that ends without an ack, while its item is still in its slot. */
  reportCutShort(item: Item, workerId: number, outcome: Ending['outcome'], error: unknown): void {
    const { observation, batch } = item.extras;
    if (observation === undefined) return;
    const { memory } = this.parts.group;
    // An attempt that had not reached its task finds an earlier item's time in the slot.
    const startedAt = Math.max(memory.floats[timesOf(memory, item.slot)], observation.queuedAt);
    const elements = batch?.weight ?? 1;
    this.parts.observers.attempted(item, {
      workerId,
      elements,
      stolen: false,
      startedAt,
      endedAt: now(),
      outcome,
      error,
    });
  }

  acked(item: Item, slot: number): void {
    this.staleAcks++;
    this.parts.observers.acked(item.id, this.at(slot).attempt, false);
    this.end(slot);
  }

  /** The fenced attempt has acked, or its thread has exited. */
  end(slot: number): void {
    this.stopWaitingFor(slot);
    this.fenced.delete(slot);
    this.stranded.delete(slot);
  }

  /** The attempt's thread is stuck. It keeps its slot until it exits, but nothing waits for that. */
  strand(slot: number): void {
    this.stranded.add(slot);
    this.stopWaitingFor(slot);
  }

  private stopWaitingFor(slot: number): void {
    const fenced = this.at(slot);
    const { block } = fenced;
    this.parts.timers.cancel(fenced.grace);
    fenced.block = undefined;
    block?.end();
    fenced.reader?.end();
  }

  private at(slot: number): Fenced {
    assert(this.fenced.has(slot), 'The slot is not fenced');
    return this.fenced.get(slot) as Fenced;
  }
}

import { type FailedAttempt, SkuaError } from '../../api/errors.js';
import type { SignalReason } from '../../codec/port-messages.js';
import { now } from '../../platform/clock.js';
import type { Timer } from '../../platform/timers.js';
import type { Lease } from '../../protocol/queue/lease-cells.js';
import type { Claim } from '../../protocol/queue/slot-table.js';
import { timeLimit } from '../../retry/policy.js';
import type { Line } from '../admission/affinity.js';
import type { Coordinator } from '../coordinator.js';
import type { Group } from '../dispatch/dispatcher.js';
import { StoredInput } from '../items/inputs.js';
import { IN_HAND, type Item } from '../items/item.js';
import type { Thread } from '../threads/thread.js';
import type { Blame } from './redelivery.js';

/** A worker pulses every few milliseconds, so one that has been silent for less than this may just be unlucky. */
const LEAST_STALL_MS = 15;

/** An attempt whose outcome no longer counts, and that may still be running. */
interface Fenced {
  attempt: number;
  grace: Timer | undefined;
  /** The affinity line that waits for it to end. */
  line: Line | undefined;
}

/** An attempt that has been taken from its worker, and how far its batch had come. */
interface Lost {
  item: Item;
  position: number;
}

/** Takes attempts away from one group's workers: when they expire, are cancelled, or their thread is lost. */
export class Watchdog {
  /** The least lease or timeout of any item since the group was last empty. */
  shortestLimit = Infinity;
  private readonly coordinator: Coordinator;
  private readonly group: Group;
  private readonly fenced = new Map<number, Fenced>();
  /** The fenced slots of stuck threads, whose replacements have cells of their own. */
  private readonly stranded = new Set<number>();
  private timer: Timer | undefined;

  constructor(coordinator: Coordinator, group: Group) {
    this.coordinator = coordinator;
    this.group = group;
  }

  fencedCount(): number {
    return this.fenced.size;
  }

  /** The cells that fenced attempts keep from other items. */
  fencedCells(): number {
    return this.fenced.size - this.stranded.size;
  }

  fencedAttempt(slot: number): number {
    return (this.fenced.get(slot) as Fenced).attempt;
  }

  /** Claims are not announced, so the leases are read at least this often. */
  expect(limitMs: number): void {
    if (limitMs >= this.shortestLimit) return;
    this.shortestLimit = limitMs;
    if (this.timer === undefined || this.timer.at > now() + limitMs) this.checkIn(limitMs);
  }

  /** Makes a claimed attempt's ack stale, signals it, and terminates its thread if it outlasts the grace period. */
  fence(item: Item, reason: SignalReason): void {
    const { slotTable, offers, crew } = this.group;
    const { timers, settings } = this.coordinator;
    const { slot, extras, task } = item;
    const thread = crew.inArea(slotTable.claimantOf(slot));
    const fenced: Fenced = { attempt: extras?.attempt ?? 1, grace: undefined, line: undefined };
    item.slot = IN_HAND;
    this.fenced.set(slot, fenced);
    if (!slotTable.fence(slot) || thread.stuck) return;
    fenced.line = extras?.line;
    if (fenced.line) fenced.line.lingering++;
    fenced.grace = timers.after(settings.graceMs, () => {
      if (!slotTable.doom(slot)) return;
      const problem = `Task "${task.name}" ran on for ${settings.graceMs} ms after it was signalled (${reason})`;
      crew.terminate(thread, 'terminated', new SkuaError('SKUA_WORKER_EXIT', problem));
    });
    thread.post({ type: 'signal', slot, reason });
    offers.alert(thread.area);
  }

  /** The fenced attempt has acked, or its thread has exited. */
  endFence(slot: number): void {
    this.stopWaitingFor(slot);
    this.fenced.delete(slot);
    this.stranded.delete(slot);
  }

  /** After a thread's `exit`. Says whether it had anything in flight. */
  reclaim(thread: Thread, cause: unknown): boolean {
    const lost: Lost[] = [];
    const claims = this.group.slotTable.reclaim(thread.area, (claim) => {
      if (claim.fenced) return;
      lost.push(this.salvage(claim.item, claim.slot, thread, claim.cell));
      claim.item.slot = IN_HAND;
    });
    for (const { item, slot, fenced } of claims) {
      if (fenced) this.endFence(slot);
      else this.coordinator.observers.cutShort(item, slot, thread.workerId, 'crash', cause);
    }
    this.recover(lost, thread, claims, cause);
    return claims.length > 0;
  }

  /** For a thread that has been terminated and does not exit. Its slots stay its own until it does. */
  evacuate(thread: Thread): void {
    const claims = this.group.slotTable.claimsOf(thread.area);
    const lost: Lost[] = [];
    thread.stuckIn = claims.map(({ item }) => item.task.name);
    for (const { item, slot, cell } of claims) {
      if (item.slot === slot) {
        lost.push(this.salvage(item, slot, thread, cell));
        this.fence(item, 'abort');
        this.coordinator.observers.cutShort(item, slot, thread.workerId, 'crash', thread.cause);
      }
      this.stranded.add(slot);
      this.stopWaitingFor(slot);
    }
    this.recover(lost, thread, claims, thread.cause);
  }

  private stopWaitingFor(slot: number): void {
    const fenced = this.fenced.get(slot) as Fenced;
    const { line } = fenced;
    this.coordinator.timers.cancel(fenced.grace);
    fenced.line = undefined;
    if (line) this.group.affinity.attemptEnded(line);
  }

  private salvage(item: Item, slot: number, thread: Thread, cell: number): Lost {
    const { slotTable, memory } = this.group;
    this.group.salvage(item, slot);
    return { item, position: Atomics.load(memory.words, slotTable.cells[thread.area].progressIndex(cell)) };
  }

  private recover(lost: Lost[], thread: Thread, claims: Claim<Item>[], cause: unknown): void {
    const alone: Blame = claims.length === 1 ? 'charged' : 'suspect';
    const blame = thread.ending === 'terminated' ? 'bystander' : alone;
    for (const { item, position } of lost) {
      this.coordinator.recovery.attemptLost(item, position, { reason: 'crash', cause }, blame);
    }
  }

  private checkIn(ms: number): void {
    const { timers } = this.coordinator;
    timers.cancel(this.timer);
    this.timer = timers.after(ms, () => this.check());
  }

  private check(): void {
    // The clock is read first, so that however long the rest takes, it expires nothing early.
    const time = now();
    let next = Infinity;
    this.timer = undefined;
    for (const thread of this.group.crew.threads) {
      for (const lease of this.group.slotTable.leases(thread.area))
        next = Math.min(next, this.judge(lease, thread, time));
    }
    if (this.coordinator.unsettled === 0) this.shortestLimit = Infinity;
    this.checkIn(Math.min(next, time + this.shortestLimit) - now());
    this.coordinator.pump.kick();
  }

  /** Expires the attempt, or returns when it next might. */
  private judge(
    { item, slot, cell, startedAt, renewedAt }: Lease & { item: Item },
    thread: Thread,
    time: number,
  ): number {
    if (item.slot !== slot) return Infinity;
    const { slotTable } = this.group;
    const { policy } = item.extras ?? this.coordinator.settings;
    const postedAt = item.input instanceof StoredInput ? item.input.postedAt : 0;
    const timeoutAt = Math.max(startedAt, postedAt) + policy.timeoutMs;
    const leaseEnd = Math.max(renewedAt, postedAt) + policy.leaseMs;
    if (Math.min(timeoutAt, leaseEnd) > time) return Math.min(timeoutAt, leaseEnd);

    const failure = this.expiry(item, timeoutAt <= leaseEnd ? 'timeout' : 'lease');
    const stallMs = Math.max(LEAST_STALL_MS, timeLimit(policy) / 2);
    const stalled = this.group.settings.concurrency > 1 && time - slotTable.cells[thread.area].lastPulse() > stallMs;
    const blame = stalled && slotTable.claimsOf(thread.area).length > 1 ? 'suspect' : 'charged';
    // Counting the claims has drained the outbox again.
    if (item.slot !== slot || slotTable.claimantOf(slot) !== thread.area) return Infinity;
    const { position } = this.salvage(item, slot, thread, cell);
    this.fence(item, failure.reason as SignalReason);
    this.coordinator.observers.cutShort(item, slot, thread.workerId, failure.reason, failure.cause);
    this.coordinator.recovery.attemptLost(item, position, failure, blame);
    return Infinity;
  }

  private expiry({ task, extras }: Item, reason: 'timeout' | 'lease'): FailedAttempt {
    const { leaseMs, timeoutMs } = (extras ?? this.coordinator.settings).policy;
    const cause =
      reason === 'timeout'
        ? new SkuaError('SKUA_TIMEOUT', `Task "${task.name}" ran for more than its timeoutMs of ${timeoutMs}`)
        : new SkuaError('SKUA_LEASE_EXPIRED', `Task "${task.name}" sent no heartbeat within its leaseMs of ${leaseMs}`);
    return { reason, cause };
  }
}

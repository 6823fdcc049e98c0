/** Notices the attempts of one group that are lost, by expiry or with their thread, and says who was to blame. */
import { type FailedAttempt, SkuaError } from '../../api/errors.js';
import { now } from '../../platform/clock.js';
import type { Timer, Timers } from '../../platform/timers.js';
import type { Lease } from '../../protocol/queue/lease-cells.js';
import { evictWorker, reclaimWorker } from '../../protocol/queue/lost-worker.js';
import type { Claim } from '../../protocol/queue/slot-table.js';
import { timeLimit } from '../../retry/policy.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import type { Fences } from '../dispatch/fences.js';
import { transition } from '../items/callbacks.js';
import { StoredInput } from '../items/inputs.js';
import type { Blame, Item } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { GroupMemory } from '../threads/group-memory.js';
import type { Supervisor } from '../threads/supervisor.js';
import type { Thread } from '../threads/thread.js';
import { HangDetector } from './hangs.js';
import type { Redelivery } from './redelivery.js';
import { shareBlame } from './suspects.js';

/** A worker pulses every few milliseconds, so one that has been silent for less than this may just be unlucky. */
const LEAST_STALL_MS = 15;

interface Parts {
  group: GroupMemory;
  supervisor: Supervisor;
  dispatcher: Dispatcher;
  fences: Fences;
  items: ItemStates;
  redelivery: Redelivery;
  timers: Timers;
  graceMs: number;
  wakeAckLoop(): void;
  /** A forked child still runs elsewhere, though its parent's thread is lost. */
  orphaned(ticket: number): void;
}

function expiry({ task, extras }: Item, reason: 'timeout' | 'lease'): SkuaError {
  const { leaseMs, timeoutMs } = extras.policy;
  return reason === 'timeout'
    ? new SkuaError('SKUA_TIMEOUT', `Task "${task.name}" ran for more than its timeoutMs of ${timeoutMs}`)
    : new SkuaError('SKUA_LEASE_EXPIRED', `Task "${task.name}" sent no heartbeat within its leaseMs of ${leaseMs}`);
}

export class Watchdog {
  private readonly parts: Parts;
  private readonly hangs: HangDetector;
  /** The least lease or timeout of any item since the pool was last empty. */
  private shortestLimit = Infinity;
  private timer: Timer | undefined;
  /** The blame for the attempts of a blocked thread whose leases are still to expire, until it pulses again. */
  private readonly blocked = new WeakMap<Thread, { pulse: number; blames: Map<Item, Blame> }>();

  constructor(parts: Parts) {
    this.parts = parts;
    this.hangs = new HangDetector(parts.group, parts.supervisor);
  }

  /** Claims are not announced, so the leases are read at least this often. */
  expect(limitMs: number): void {
    if (limitMs >= this.shortestLimit) return;
    this.shortestLimit = limitMs;
    if (this.timer === undefined || this.timer.at > now() + limitMs) this.checkIn(limitMs);
  }

  /** Takes back what a thread had in flight at its `exit`, and says whether there was anything. */
  reclaim(thread: Thread, cause: unknown): boolean {
    const { group, dispatcher, fences, items, redelivery, orphaned } = this.parts;
    this.forgetPastBlock(thread);
    const lost: { item: Item; position: number }[] = [];
    const take = ({ item, cell, fenced }: Claim<Item>): void => {
      if (fenced) return;
      dispatcher.keepInput(item);
      fences.reportCutShort(item, thread.workerId, 'crash', cause);
      items.take(item);
      lost.push({ item, position: group.batchPosition(thread.area, cell) });
    };
    const claims = reclaimWorker(group, thread.area, take, orphaned);
    for (const { slot, fenced } of claims) if (fenced) fences.end(slot);
    const blameOf = this.blameForDeath(thread, claims);
    for (const { item, position } of lost)
      redelivery.attemptLost(item, position, { reason: 'crash', cause }, blameOf(item));
    return claims.length > 0;
  }

  /** The same for a thread that has been terminated and does not exit. Its slots stay its own until it does. */
  evacuate(thread: Thread): void {
    this.forgetPastBlock(thread);
    evictWorker(this.parts.group, thread.area, (claims) => this.strand(thread, claims), this.parts.orphaned);
  }

  private strand(thread: Thread, claims: readonly Claim<Item>[]): void {
    const blameOf = this.blameForDeath(thread, claims);
    thread.stuckIn = claims.map(({ item }) => item.task.name);
    for (const { item, slot, cell } of claims) {
      if (item.slot === slot)
        this.takeAway(item, thread, cell, { reason: 'crash', cause: thread.cause }, blameOf(item));
      this.parts.fences.strand(slot);
    }
  }

  private blameForDeath(thread: Thread, claims: readonly Claim<Item>[]): (item: Item) => Blame {
    // If the thread was blocked, the attempts whose leases had yet to expire are as suspect as those that had.
    if (thread.ending === 'terminated') return (item) => this.blocked.get(thread)?.blames.get(item) ?? 'bystander';
    const ordinary = this.ordinary(claims);
    if (ordinary.length <= 1) return () => 'charged';
    const blames = this.suspect(ordinary);
    return (item) => blames.get(item) ?? 'bystander';
  }

  /** A nested item runs beside the attempt that waits for it even when that runs alone, so the two count as one. */
  private ordinary(claims: readonly Claim<Item>[]): Claim<Item>[] {
    return claims.filter(({ cell }) => cell < this.parts.group.concurrency);
  }

  /** The leases of a blocked thread expire one by one, but its attempts are suspects of one fault. */
  private blameForBlock(thread: Thread, item: Item): Blame {
    const { slotTable } = this.parts.group;
    let blames = this.blocked.get(thread)?.blames;
    if (!blames?.has(item)) {
      const claims = this.ordinary(this.claimsAtOneTime(thread));
      if (claims.length <= 1) return 'charged';
      blames = this.suspect(claims);
      this.blocked.set(thread, { pulse: slotTable.cells[thread.area].lastPulse(), blames });
    }
    const blame = blames.get(item) ?? 'suspect';
    blames.delete(item);
    return blame;
  }

  /** A live thread may ack one item and claim the next during a scan. Those that outlast a second drain did overlap. */
  private claimsAtOneTime({ area }: Thread): Claim<Item>[] {
    const { slotTable } = this.parts.group;
    const seen = new Set(slotTable.claimsOf(area).map(({ slot }) => slot));
    return slotTable.claimsOf(area).filter(({ slot }) => seen.has(slot));
  }

  private forgetPastBlock(thread: Thread): void {
    const pulse = this.parts.group.slotTable.cells[thread.area].lastPulse();
    if (this.blocked.get(thread)?.pulse !== pulse) this.blocked.delete(thread);
  }

  private suspect(claims: readonly Claim<Item>[]): Map<Item, Blame> {
    const items = claims.flatMap(({ item, fenced }) => (fenced ? [] : item));
    return shareBlame(items, this.parts.dispatcher);
  }

  private takeAway(item: Item, thread: Thread, cell: number, failure: FailedAttempt, blame: Blame): void {
    const { group, dispatcher, fences, redelivery } = this.parts;
    const { reason, cause } = failure;
    const position = group.batchPosition(thread.area, cell);
    dispatcher.keepInput(item);
    fences.fence(item, reason === 'lease' || reason === 'timeout' ? reason : 'abort', reason, cause);
    redelivery.attemptLost(item, position, failure, blame);
  }

  private checkIn(ms: number): void {
    const { timers } = this.parts;
    timers.cancel(this.timer);
    this.timer = timers.after(ms, () => transition(() => this.check()));
  }

  private check(): void {
    const { group, supervisor, items, wakeAckLoop } = this.parts;
    // The clock is read first, so that however long the rest takes, it expires nothing early.
    const time = now();
    let next = Infinity;
    for (const thread of supervisor.threads) {
      this.forgetPastBlock(thread);
      for (const lease of group.slotTable.leases(thread.area)) next = Math.min(next, this.judge(lease, thread, time));
      this.hangs.check(thread, time, this.shortestLimit + this.parts.graceMs);
    }
    if (items.unsettled === 0) this.shortestLimit = Infinity;
    this.checkIn(Math.min(next, time + this.shortestLimit) - now());
    wakeAckLoop();
  }

  /** Expires the attempt, or returns when it next might. */
  private judge(lease: Lease & { item: Item }, thread: Thread, time: number): number {
    const { item, slot, cell, startedAt, renewedAt } = lease;
    if (item.slot !== slot) return Infinity;
    const { slotTable, concurrency } = this.parts.group;
    const { policy, reader, attempt } = item.extras;
    // Values that have not been read yet may show that the generator is being held back.
    if (reader !== undefined) thread.channel.drain();
    const postedAt = item.input instanceof StoredInput ? item.input.postedAt : 0;
    const timeoutAt = Math.max(startedAt, postedAt) + policy.timeoutMs;
    const heldBackAt = Math.max(reader?.renewedAt(attempt) ?? 0, thread.inbox.heldBackAt(time));
    const leaseEnd = Math.max(renewedAt, postedAt, heldBackAt) + policy.leaseMs;
    if (Math.min(timeoutAt, leaseEnd) > time) return Math.min(timeoutAt, leaseEnd);

    const reason = timeoutAt <= leaseEnd ? 'timeout' : 'lease';
    const stallMs = Math.max(LEAST_STALL_MS, timeLimit(policy) / 2);
    const stalled = concurrency > 1 && time - slotTable.cells[thread.area].lastPulse() > stallMs;
    const blame = stalled ? this.blameForBlock(thread, item) : 'charged';
    // Counting the claims has drained the outbox again.
    if (item.slot !== slot || slotTable.claimantOf(slot) !== thread.area) return Infinity;
    this.takeAway(item, thread, cell, { reason, cause: expiry(item, reason) }, blame);
    return Infinity;
  }
}

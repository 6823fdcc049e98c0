/**
 * Keeps a host function that calls the pool from deadlocking it. Such a call makes a nested item, which any free worker
 * may claim. It is also offered to the worker that waits for the function, which has a spare lease cell for each depth.
 */
import { SkuaError } from '../../api/errors.js';
import { NESTED_ITEM } from '../../codec/channel-format.js';
import { setImmediate } from '../../platform/clock.js';
import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { transition } from '../items/callbacks.js';
import { type Item, NESTING, type NestedPlace } from '../items/item.js';
import { ITEMS_PER_DEPTH, MAX_NESTING } from '../threads/group-memory.js';
import type { Thread } from '../threads/thread.js';
import type { Host, HostCall } from './host.js';

/** One group of workers. */
export interface Lenders {
  readonly dispatcher: Dispatcher;
  readonly firstWorkerId: number;
}

interface Level {
  admitted: number;
  waiting: Map<Item, Dispatcher>;
}

export class Nesting {
  private readonly host: Host;
  private readonly levels: Level[] = [];

  constructor(host: Host) {
    this.host = host;
  }

  /** Throws if `call`'s function may submit no item, for want of a lease cell. */
  checkDepth(call: HostCall): void {
    if (call.depth < MAX_NESTING) return;
    const problem = `Tasks and host functions call each other more than ${MAX_NESTING} levels deep, last "${call.name}"`;
    throw new SkuaError('SKUA_TOO_LARGE', problem);
  }

  /** Called for an item that has been accepted, before it is sent on its way. */
  join(call: HostCall, item: Item, group: Lenders): void {
    const depth = call.depth + 1;
    this.levels[depth] ??= { admitted: 0, waiting: new Map() };
    const level = this.levels[depth];
    const extras = item.ownExtras();
    const place: NestedPlace = {
      depth,
      parent: call.item,
      published: (hint) => this.offer(call, item, group, hint),
      end: () => {
        if (--call.nestedItems === 0) for (const wake of call.waiters.splice(0)) wake();
        if (!level.waiting.delete(item)) admitNext(level);
      },
    };
    extras.nesting = place;
    call.nestedItems++;
    if (level.admitted < ITEMS_PER_DEPTH) level.admitted++;
    else {
      extras.holds |= NESTING;
      level.waiting.set(item, group.dispatcher);
    }
    // A function that does not wait for the item has answered by then.
    if (this.obstacle(call, item, group) !== undefined) setImmediate(() => this.breakDeadlock(call, item, group));
  }

  private breakDeadlock(call: HostCall, item: Item, group: Lenders): void {
    if (!this.host.unanswered.has(call) || item.state === 'settled' || item.state === 'taken') return;
    const obstacle = this.obstacle(call, item, group);
    if (obstacle === undefined) return;
    const problem = `Host function "${call.name}" calls task "${item.task.name}", which would deadlock: ${obstacle}`;
    transition(() => group.dispatcher.withdraw(item, new SkuaError('SKUA_DEADLOCK', problem), 'invalid'));
  }

  /** What keeps the item from starting for as long as `call` is unanswered, if anything does. */
  private obstacle(call: HostCall, item: Item, group: Lenders): string | undefined {
    const { affinity, home } = item.extras;
    for (let outer = call.item; affinity !== undefined && outer !== undefined; outer = outer.extras.nesting?.parent) {
      if (outer.extras.affinity === affinity && outer.extras.home === home && outer.state === 'published') {
        return `it has the same affinity as task "${outer.task.name}", which waits for it. Give it another, or none`;
      }
    }
    if (!call.isBlocking) return undefined;
    const blocked = new Set<Thread>();
    for (const other of this.host.unanswered) {
      if (other.isBlocking && other.nestedItems > 0 && mayRun(other.thread, item, group)) blocked.add(other.thread);
    }
    if (blocked.size < (item.route.lane.index < FIRST_OWN_LANE ? group.dispatcher.group.threads : 1)) return undefined;
    return call.thread.loaded
      ? 'hostSync blocks every thread that could run it, so await ctx.host instead, or add a thread'
      : 'a thread runs no item until its sticky broadcasts have ended, so pass the value in their input';
  }

  /** An item that its own lender cannot run goes to the other workers that wait for the host, or they could all wait. */
  private offer(call: HostCall, item: Item, group: Lenders, hint: number): void {
    const { unanswered } = this.host;
    const canLend = (other: HostCall): boolean => !other.isBlocking && mayRun(other.thread, item, group);
    if (!unanswered.has(call)) return;
    const lenders = canLend(call) ? [call] : [...unanswered].filter(canLend);
    const header = { kind: NESTED_ITEM, slot: 0, itemId: 0, attempt: 0, first: hint, second: call.depth + 1 };
    for (const thread of new Set(lenders.map((lender) => lender.thread))) thread.channel.send(header);
  }
}

function mayRun({ workerId }: Thread, { route }: Item, { firstWorkerId, dispatcher }: Lenders): boolean {
  const index = workerId - firstWorkerId;
  if (route.lane.index >= FIRST_OWN_LANE) return index === route.lane.index - FIRST_OWN_LANE;
  return index >= 0 && index < dispatcher.group.threads;
}

function admitNext(level: Level): void {
  const [next] = level.waiting;
  if (next === undefined) level.admitted--;
  else {
    const [item, dispatcher] = next;
    level.waiting.delete(item);
    dispatcher.release(item, NESTING);
  }
}

/**
 * Keeps a host function that calls the pool from deadlocking it. Such a call makes a nested item, which any free worker
 * may claim. It is also offered to the worker that waits for the function, which has a spare lease cell for each depth.
 */
import { SkuaError } from '../../api/errors.js';
import { NESTED_ITEM } from '../../codec/channel-format.js';
import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import { type Item, NESTING, type NestedPlace } from '../items/item.js';
import { MAX_NESTING } from '../threads/group-memory.js';
import type { Thread } from '../threads/thread.js';
import type { Host, HostCall } from './host.js';

/** Nested items share one lane. With no more than this many of each depth in it, a deeper one always finds a slot. */
const ITEMS_PER_DEPTH = 96;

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

  /** Throws if an item that `call`'s function submits could never run. */
  check(call: HostCall, item: Item, group: Lenders): void {
    if (call.depth >= MAX_NESTING) {
      const problem = `Tasks and host functions call each other more than ${MAX_NESTING} levels deep, last "${call.name}"`;
      throw new SkuaError('SKUA_TOO_LARGE', problem);
    }
    if (!call.isBlocking) return;
    const blocked = new Set<Thread>();
    for (const other of this.host.unanswered) {
      const waitsForPool = other === call || other.nestedItems > 0;
      if (other.isBlocking && waitsForPool && mayRun(other.thread, item, group)) blocked.add(other.thread);
    }
    const eligible = item.route.lane.index < FIRST_OWN_LANE ? group.dispatcher.group.threads : 1;
    if (blocked.size < eligible) return;
    const problem =
      `Host function "${call.name}" calls task "${item.task.name}", but hostSync blocks every thread that could run it, ` +
      'so it would deadlock: await ctx.host instead, or add a thread';
    throw new SkuaError('SKUA_DEADLOCK', problem);
  }

  /** Called for an item that has been accepted, before it is sent on its way. */
  join(call: HostCall, item: Item, group: Lenders): void {
    const depth = call.depth + 1;
    this.levels[depth] ??= { admitted: 0, waiting: new Map() };
    const level = this.levels[depth];
    const extras = item.ownExtras();
    const place: NestedPlace = {
      depth,
      published: (hint) => this.offer(call, item, group, hint),
      end: () => {
        call.nestedItems--;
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

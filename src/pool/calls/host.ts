/** Runs the functions of the `host` option for the tasks that call them, and sends back their answers. */
import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { SkuaError } from '../../api/errors.js';
import { isThenable } from '../../api/thenable.js';
import { transferListOf, unmarked } from '../../api/transfer.js';
import {
  BLOCKING_HOST_CALL,
  type Header,
  HOST_RETURNED,
  HOST_THREW,
  LOST,
  NO_ITEM,
} from '../../codec/channel-format.js';
import { encodeFailure } from '../../codec/index.js';
import { lostByPort, refusedByPort } from '../../codec/port-payload.js';
import type { Timers } from '../../platform/timers.js';
import { afterTransition, hostCallStorages } from '../items/callbacks.js';
import type { Item } from '../items/item.js';
import type { Thread } from '../threads/thread.js';

/** How long after the last call the tracking of async context is turned off. Before Node 24 it slows every promise. */
const TRACKING_MS = 100;
const MAX_NAMES_SHOWN = 50;

/** A call from a task to the host. */
export interface HostCall {
  readonly thread: Thread;
  /** The caller's item, if it is still in its slot. */
  readonly item: Item | undefined;
  readonly name: string;
  /** Whether the thread can run no item while it waits: under `hostSync`, or in a sticky broadcast while it starts. */
  readonly isBlocking: boolean;
  /** How many other host calls wait, through their items, for this one. */
  readonly depth: number;
  /** How many unsettled items the function has submitted. */
  nestedItems: number;
  /** Called when the last of those has settled. */
  readonly waiters: (() => void)[];
}

export class Host {
  /** The calls that have not been answered. */
  readonly unanswered = new Set<HostCall>();
  readonly functions: Record<string, unknown> | undefined;
  private readonly timers: Timers;
  private readonly storage = new AsyncLocalStorage<HostCall>();
  private isTracking = false;

  constructor(functions: object | undefined, timers: Timers) {
    this.functions = functions as Record<string, unknown> | undefined;
    this.timers = timers;
  }

  /** The async context that the host functions of an item submitted now will run in. */
  captureCaller(): AsyncResource | undefined {
    return this.functions && new AsyncResource('skua.call', { requireManualDestroy: true });
  }

  /** The call whose function is running now, also after an `await`, or that `noted` earlier, while it is unanswered. */
  currentCall(noted?: { hostCall?: HostCall | undefined }): HostCall | undefined {
    if (this.unanswered.size === 0) return undefined;
    const call = noted !== undefined && 'hostCall' in noted ? noted.hostCall : this.storage.getStore();
    return call && this.unanswered.has(call) ? call : undefined;
  }

  /** How many of these threads can run nothing until an item that their call has submitted has settled. */
  countBlocked(threads: readonly Thread[]): number {
    let blocked = 0;
    for (const { isBlocking, nestedItems, thread } of this.unanswered) {
      if (isBlocking && nestedItems > 0 && threads.includes(thread)) blocked++;
    }
    return blocked;
  }

  /** `item` is left out if the caller has outlived it. `list` holds the arguments, and then the name. */
  called(thread: Thread, item: Item | undefined, header: Header, list: unknown[] | typeof LOST): void {
    if (thread.terminating) return;
    if (list === LOST) {
      this.answer(thread, header, '', HOST_THREW, lostByPort('call to the host'));
      return;
    }
    const name = list.pop() as string;
    const isBlocking = header.kind === BLOCKING_HOST_CALL || header.itemId === NO_ITEM;
    const depth = item?.extras.nesting?.depth ?? 0;
    const call: HostCall = { thread, item, name, isBlocking, depth, nestedItems: 0, waiters: [] };
    const run = (): void => this.storage.run(call, this.run, call, header, list);
    afterTransition(() => {
      if (!this.isTracking) this.track();
      if (item?.caller === undefined) run();
      else item.caller.runInAsyncScope(run);
    });
  }

  private readonly run = (call: HostCall, header: Header, list: unknown[]): void => {
    const end = (kind: number, value: unknown): void => {
      this.unanswered.delete(call);
      this.answer(call.thread, header, call.name, kind, value);
    };
    this.unanswered.add(call);
    try {
      const result = this.find(call.name).apply(this.functions, list);
      if (!isThenable(result)) end(HOST_RETURNED, result);
      else {
        Promise.resolve(result).then(
          (value) => end(HOST_RETURNED, value),
          (error) => end(HOST_THREW, error),
        );
      }
    } catch (error) {
      end(HOST_THREW, error);
    }
  };

  /** The host may be an instance of a class, whose methods count, but not those that every object has. */
  private find(name: string): (...list: unknown[]) => unknown {
    const { functions = {} } = this;
    const found = name in Object.prototype && !Object.hasOwn(functions, name) ? undefined : functions[name];
    if (typeof found === 'function') return found as () => unknown;
    const names = Object.keys(functions).filter((key) => typeof functions[key] === 'function');
    const known = names.length > 0 ? `, which has ${names.slice(0, MAX_NAMES_SHOWN).join(', ')}` : '';
    const problem = `There is no host function "${name.slice(0, 200)}": add it to the pool's host option${known}`;
    throw new SkuaError('SKUA_UNKNOWN_HOST_FUNCTION', problem);
  }

  private answer(thread: Thread, header: Header, name: string, kind: number, value: unknown): void {
    const { channel } = thread;
    const encoder = channel.encoder('result');
    const moved = kind === HOST_RETURNED ? transferListOf(value) : undefined;
    try {
      if (kind === HOST_THREW) encodeFailure(encoder, value);
      else encoder.encode(unmarked(value), moved);
      header.kind = kind;
      channel.send(header, encoder, moved);
    } catch (cause) {
      const { code, message } = cause instanceof SkuaError ? cause : refusedByPort('result', cause, moved);
      const problem = `Host function "${name}" must give plain data: ${message}`;
      this.answer(thread, header, name, HOST_THREW, new SkuaError(code, problem));
    }
  }

  private track(): void {
    this.isTracking = true;
    hostCallStorages.add(this.storage);
    this.timers.after(TRACKING_MS, () => {
      if (this.unanswered.size > 0) this.track();
      else this.stopTracking();
    });
  }

  /** Also called when the pool has ended. */
  stopTracking(): void {
    this.isTracking = false;
    hostCallStorages.delete(this.storage);
    this.storage.disable();
  }

  /** A thread that has exited waits for nothing, and its answers go nowhere. */
  forget(thread: Thread): void {
    for (const call of this.unanswered) if (call.thread === thread) this.unanswered.delete(call);
  }
}

/** The worker's side of `ctx.host` and `ctx.hostSync`: it numbers the calls, and gives each its answer. */
import { SkuaError } from '../api/errors.js';
import { transferListOf, unmarked } from '../api/transfer.js';
import { BLOCKING_HOST_CALL, type Header, HOST_CALL, HOST_THREW, LOST } from '../codec/channel-format.js';
import { lostByPort } from '../codec/port-payload.js';
import { slotOfHint } from '../protocol/memory/slot.js';
import type { CoordinatorPort } from './coordinator-port.js';
import { BLOCK_MS, type WorkerChannel } from './worker-channel.js';

export type HostFunctions = Record<string, (...list: unknown[]) => unknown>;

/** The running task that makes a call. */
export interface HostCaller {
  readonly hint: number;
  readonly itemId: number;
  readonly attempt: number;
  readonly ended: boolean;
  readonly aborted: boolean;
  abortReason(): Error;
}

interface Pending {
  readonly caller: HostCaller;
  /** A call that a task makes after its abort, as from a `finally`, is still answered. */
  readonly cleansUp: boolean;
  resolve(value: unknown): void;
  reject(error: unknown): void;
  promise?: Promise<unknown>;
}

/** Loggers, `await` and `JSON.stringify` ask any object for these. */
const PROBED = new Set(['then', 'toJSON']);

function ignore(): void {}

export class HostCalls {
  private readonly channel: WorkerChannel;
  private readonly port: CoordinatorPort;
  private readonly pending = new Map<number, Pending>();
  private lastNumber = 0;

  constructor(channel: WorkerChannel, port: CoordinatorPort) {
    this.channel = channel;
    this.port = port;
  }

  /** An object on which any name is a function. Only the coordinator knows which names the host has. */
  functionsFor(caller: HostCaller, blocking: boolean): HostFunctions {
    return new Proxy(Object.create(null), {
      get: (known: HostFunctions, name) => {
        if (typeof name !== 'string' || PROBED.has(name)) return undefined;
        known[name] ??= blocking
          ? (...list) => this.callAndBlock(caller, name, list)
          : (...list) => this.call(caller, name, list);
        return known[name];
      },
    });
  }

  /** An answer that nobody waits for any more is dropped. */
  answered({ kind, first }: Header, value: unknown): void {
    const pending = this.pending.get(first);
    this.pending.delete(first);
    if (value === LOST) pending?.reject(lostByPort("host function's answer"));
    else if (kind === HOST_THREW) pending?.reject(value);
    else pending?.resolve(value);
  }

  /** Rejects the calls of a task that is no longer wanted, so that it need not outlast its grace period. */
  abort(caller: HostCaller): void {
    for (const [number, pending] of this.pending) {
      if (pending.caller !== caller || pending.cleansUp) continue;
      this.pending.delete(number);
      // The task need not have kept the promise, and its abort must not then end the thread.
      pending.promise?.catch(ignore);
      pending.reject(caller.abortReason());
    }
  }

  private call(caller: HostCaller, name: string, list: unknown[]): Promise<unknown> {
    const pending: Pending = { caller, cleansUp: caller.aborted, resolve: ignore, reject: ignore, promise: undefined };
    const promise = new Promise((resolve, reject) => {
      pending.resolve = resolve;
      pending.reject = reject;
      this.send(HOST_CALL, pending, name, list);
    });
    pending.promise = promise;
    this.channel.listen();
    return promise;
  }

  private callAndBlock(caller: HostCaller, name: string, list: unknown[]): unknown {
    const { channel } = this;
    let answer: { threw: boolean; value: unknown } | undefined;
    const resolve = (value: unknown): void => {
      answer = { threw: false, value };
    };
    const reject = (value: unknown): void => {
      answer = { threw: true, value };
    };
    const cleansUp = caller.aborted;
    const isWanted = (): boolean => cleansUp || !caller.aborted;
    const number = this.send(BLOCKING_HOST_CALL, { caller, cleansUp, resolve, reject, promise: undefined }, name, list);
    if (channel.sharesThread) {
      this.port.post({ type: 'blocked' });
      channel.drain();
    }
    while (answer === undefined && !channel.sharesThread && isWanted()) channel.block(BLOCK_MS);
    if (answer?.threw === false) return answer.value;
    if (answer !== undefined) throw answer.value;
    this.pending.delete(number);
    if (!isWanted()) throw caller.abortReason();
    const problem = `A test pool has one thread, so hostSync cannot wait for the promise of "${name}": give it a synchronous function`;
    throw new SkuaError('SKUA_DEADLOCK', problem);
  }

  private send(kind: number, pending: Pending, name: string, list: unknown[]): number {
    const { channel } = this;
    const { caller } = pending;
    const encoder = channel.encoder('arguments');
    let moved: object[] | undefined;
    for (const [index, argument] of list.entries()) {
      const listed = transferListOf(argument);
      if (listed === undefined) continue;
      moved = [...new Set([...(moved ?? []), ...listed])];
      list[index] = unmarked(argument);
    }
    // The name goes last, so that the path in a refusal gives each argument its own index.
    list.push(name);
    encoder.encode(list, moved);
    const first = (this.lastNumber + 1) & 0x3fffffff;
    const { hint, itemId, attempt } = caller;
    this.lastNumber = first;
    this.pending.set(first, pending);
    const header = { kind, slot: slotOfHint(hint), itemId, attempt, first, second: 0 };
    try {
      channel.sendForTask(header, encoder, 'arguments', moved);
    } catch (error) {
      this.pending.delete(first);
      throw error;
    }
    return first;
  }
}

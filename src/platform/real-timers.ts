/**
 * Gives Node's own timers, even where a test runner has faked them. Each is taken once, as the package loads. One that
 * is fake by then gives way to a stand-in, which is slower but rests on parts of Node that no fake reaches.
 */
import { AsyncResource } from 'node:async_hooks';
import timers from 'node:timers';
import { MessageChannel, type MessagePort } from 'node:worker_threads';

type Callback = (...values: unknown[]) => void;

/** Node gives everything that it schedules an async id, which no fake does. Bun has no ids, so there all pass. */
function isReal(schedule: (callback: () => void) => unknown): boolean {
  const nextId = (): number => new AsyncResource('SkuaProbe', { requireManualDestroy: true }).asyncId();
  const before = nextId();
  schedule(() => {});
  return nextId() !== before + 1;
}

/** A timer on the idle timeout of a socket that never connects. */
class SocketTimeout {
  private readonly socket = new (process.getBuiltinModule('node:net').Socket)();
  /** The socket's timeout does not keep the process alive, so an open port does. */
  private keepAlive: MessagePort | undefined;
  private isRefed = true;
  private readonly ms: number;

  constructor(callback: Callback, ms = 1, ...values: unknown[]) {
    this.ms = Math.max(1, ms);
    this.socket.on('timeout', () => {
      this.close();
      callback(...values);
    });
    this.refresh();
  }

  refresh(): this {
    this.socket.setTimeout(this.ms);
    return this.update();
  }

  ref(): this {
    this.isRefed = true;
    return this.update();
  }

  unref(): this {
    this.isRefed = false;
    return this.update();
  }

  close(): void {
    this.socket.setTimeout(0);
    this.update();
  }

  private update(): this {
    this.keepAlive?.close();
    this.keepAlive =
      this.isRefed && this.socket.timeout ? new MessageChannel().port1.on('message', () => {}) : undefined;
    return this;
  }
}

/** A port reports that it has closed at the end of a turn of the event loop, which is all that an immediate needs. */
function afterTurn(callback: Callback, ...values: unknown[]): void {
  const { port1 } = new MessageChannel();
  port1.once('close', () => callback(...values)).close();
}

const standIns = {
  setTimeout: (...parameters: ConstructorParameters<typeof SocketTimeout>) => new SocketTimeout(...parameters),
  clearTimeout: (timeout: SocketTimeout | undefined) => timeout?.close(),
  setImmediate: afterTurn,
} as unknown as typeof timers;

export const { setTimeout, clearTimeout } = isReal((probe) => timers.clearTimeout(timers.setTimeout(probe)))
  ? timers
  : standIns;

/** `clearTimeout` ends it. */
export function setInterval(callback: () => void, ms: number): NodeJS.Timeout {
  const timeout = setTimeout(() => {
    timeout.refresh();
    callback();
  }, ms);
  return timeout;
}

export const { setImmediate } = isReal((probe) => timers.clearImmediate(timers.setImmediate(probe)))
  ? timers
  : standIns;

/** Called from inside a microtask, this runs the callback once the microtask queue is empty. */
export const nextTick: (callback: () => void) => void = isReal(process.nextTick) ? process.nextTick : afterTurn;

/** What the callback throws is an uncaught exception, where `soon` would make it a rejection. */
export const queueMicrotask: (callback: () => void) => void = isReal(globalThis.queueMicrotask)
  ? globalThis.queueMicrotask
  : (callback) => void Promise.resolve().then(callback);

/**
 * Passes on the progress and output that one thread has posted, in order and a slice of time at a time. The thread's
 * send window is credited only with what has been passed on, so a slow listener or pipe holds the sender back.
 */
import type { ToCoordinator } from '../../codec/port-messages.js';
import { PARENT_MESSAGE_UNITS, unitsOf } from '../../codec/traffic.js';
import { now, setImmediate } from '../../platform/clock.js';
import type { SendWindow } from '../../protocol/queue/send-window.js';
import { afterTransition } from '../items/callbacks.js';

export type Traffic = Extract<ToCoordinator, { type: 'progress' | 'output' }>;
type Report = Extract<Traffic, { type: 'progress' }>;

/** A sender that waits for less than this is only being paced. */
const LEAST_HOLD_MS = 20;

export class Inbox {
  private readonly window: SendWindow;
  private readonly sliceMs: number;
  private readonly report: (message: Report) => void;
  /** Messages, and the steps that wait behind them. */
  private readonly queue: (Traffic | (() => void))[] = [];
  /** How much of this turn of the event loop has been used, or `undefined` if none has. */
  private spentMs: number | undefined;
  private isDelivering = false;
  private owedUnits = 0;
  /** How many messages have come on `parentPort` in this turn of the event loop. */
  private parentMessages = 0;
  private isSinkFull = false;
  private creditedAt = 0;
  private lastHeldAt = 0;

  constructor(window: SendWindow, sliceMs: number, report: (message: Report) => void) {
    this.window = window;
    this.sliceMs = sliceMs;
    this.report = report;
  }

  /** Adds a message, or a step that is to follow all the messages so far. */
  add(entry: Traffic | (() => void)): void {
    this.queue.push(entry);
    afterTransition(this.deliver);
  }

  /** Node delivers these itself. Their credit waits for the turn's end, or the sender could make the turn endless. */
  readonly countParentMessage = (): void => {
    if (this.parentMessages++ > 0) return;
    setImmediate(() => {
      this.owedUnits += this.parentMessages * PARENT_MESSAGE_UNITS;
      this.parentMessages = 0;
      if (!this.isSinkFull) this.credit();
    });
  };

  isEmpty(): boolean {
    return this.queue.length === 0;
  }

  /** Whether something waits that must come before this item's outcome: its reports, or with `ranHere` any output. */
  precedes(itemId: number, ranHere: boolean): boolean {
    return this.queue.some(
      (entry) => typeof entry === 'object' && (entry.type === 'output' ? ranHere : entry.itemId === itemId),
    );
  }

  /** When the thread was last seen blocked for long, on a main thread, listener or pipe that is slow. */
  heldBackAt(time: number): number {
    if (this.window.senderWaits() && time - this.creditedAt > LEAST_HOLD_MS) this.lastHeldAt = time;
    return this.lastHeldAt;
  }

  /** Writes out all the output at once, for a process whose event loop will not turn again. */
  flushOutput(): void {
    for (const entry of this.queue.splice(0))
      if (typeof entry === 'object' && entry.type === 'output') this.pass(entry);
    this.credit();
  }

  private readonly deliver = (): void => {
    if (this.isDelivering || this.queue.length === 0) return;
    if (this.spentMs === undefined) setImmediate(this.nextSlice);
    const since = now() - (this.spentMs ?? 0);
    this.spentMs ??= 0;
    this.isDelivering = true;
    try {
      for (; this.queue.length > 0 && this.spentMs < this.sliceMs; this.spentMs = now() - since) {
        const entry = this.queue.shift() as Traffic | (() => void);
        if (typeof entry === 'function') entry();
        else this.pass(entry);
      }
    } finally {
      this.isDelivering = false;
      if (!this.isSinkFull) this.credit();
    }
  };

  private readonly nextSlice = (): void => {
    this.spentMs = undefined;
    this.deliver();
  };

  private pass(message: Traffic): void {
    this.owedUnits += unitsOf(message);
    if (message.type === 'progress') {
      this.report(message);
      return;
    }
    const sink = process[message.stream];
    sink.write(message.chunk, message.encoding);
    if (sink.writableNeedDrain && !this.isSinkFull) this.awaitSink(sink);
  }

  /** Gives credit for what is owed now, once the stream has taken all of it. */
  private awaitSink(sink: NodeJS.WriteStream): void {
    const units = this.owedUnits;
    this.setSinkFull(true);
    // A write's callback comes after an error too, where `drain` does not. Whatever has patched `write` might drop it.
    Object.getPrototypeOf(sink).write.call(sink, '', (error: unknown) => {
      this.setSinkFull(false);
      const isBehind = !error && sink.writable && sink.writableLength > 0;
      this.credit(isBehind ? units : this.owedUnits);
      if (isBehind && this.owedUnits > 0) this.awaitSink(sink);
    });
  }

  private setSinkFull(isFull: boolean): void {
    this.isSinkFull = isFull;
    this.window.setSinkFull(isFull);
  }

  private credit(units = this.owedUnits): void {
    if (units === 0) return;
    const time = now();
    this.heldBackAt(time);
    this.creditedAt = time;
    this.window.credit(units);
    this.owedUnits -= units;
  }
}

/** Runs `step` outside any transition, once each of these inboxes has passed on what it holds now. */
export function afterInboxes([first, ...rest]: readonly Inbox[], step: () => void): void {
  if (first === undefined) afterTransition(step);
  else first.add(() => afterInboxes(rest, step));
}

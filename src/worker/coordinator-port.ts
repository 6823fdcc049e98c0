/** A worker's end of its message port to the coordinator, for what cannot go through shared memory. */
import type { MessagePort, Transferable } from 'node:worker_threads';
import type { ChannelMessage, ControlMessage, HandleMessage, ToCoordinator, ToWorker } from '../codec/port-messages.js';
import type { PortPayload } from '../codec/port-payload.js';
import { unitsOf } from '../codec/traffic.js';
import { soon } from '../platform/clock.js';
import { pollPort, wait } from '../platform/threads.js';
import { POSTED } from '../protocol/memory/format.js';
import type { SendWindow } from '../protocol/queue/send-window.js';

const FIRST_NAP_MS = 0.02;
const LONGEST_NAP_MS = 2;

/** These are needed in the middle of a task, and handling them runs none of the user's code. */
type Urgent = HandleMessage | ChannelMessage | ControlMessage;

const URGENT = new Set<string>(['handle', 'forget', 'spill', 'wake', 'ping', 'released'] satisfies Urgent['type'][]);

function isUrgent(message: ToWorker | Urgent): message is Urgent {
  return URGENT.has(message.type);
}

export class CoordinatorPort {
  private readonly port: MessagePort;
  /** Nothing notifies this word, so a wait on it is a plain sleep. */
  private readonly sleepWord = new Int32Array(new SharedArrayBuffer(4));
  /** The messages that came while the task module was loading. */
  private readonly unread: ToWorker[] = [];
  private handle: (message: ToWorker) => void = (message) => this.unread.push(message);
  private readonly onUrgent: (message: HandleMessage | ChannelMessage) => void;
  private readonly window: SendWindow | undefined;
  private flag = 0;
  /** Whether it has given away something that may need this thread, such as a stream. */
  private hasLent = false;
  private release: (() => void) | undefined;
  private hasHeardOfEnd = false;

  /** `onUrgent` is called at once, whatever the worker is doing, so that those messages keep their order. */
  constructor(port: MessagePort, onUrgent: (message: HandleMessage | ChannelMessage) => void, window?: SendWindow) {
    this.window = window;
    this.onUrgent = onUrgent;
    this.port = port;
    // The listener is also what keeps the thread alive, which a pending `waitAsync` does not.
    port.on('message', (message: ToWorker | Urgent) => {
      if (isUrgent(message)) this.actOn(message);
      else this.handle(message);
    });
    // An input that cannot be read would leave its attempt waiting for ever; a crash gets it redelivered.
    port.on('messageerror', (error) => {
      throw error;
    });
  }

  onMessage(handle: (message: ToWorker) => void): void {
    this.handle = handle;
    for (const message of this.unread.splice(0)) handle(message);
  }

  /** Blocks while the coordinator is too far behind with this worker's progress and output. */
  post(message: ToCoordinator, moved: readonly object[] = []): void {
    const units = unitsOf(message);
    if (units > 0) this.window?.awaitRoom(wait);
    const transfers =
      'payload' in message && message.payload
        ? [message.payload.bytes, ...(message.payload.copies ?? []), ...moved]
        : moved;
    this.port.postMessage(message, transfers as Transferable[]);
    this.window?.spend(units);
    this.flag = POSTED;
    for (const object of moved) this.hasLent ||= !(object instanceof ArrayBuffer);
  }

  /** Says that the worker is leaving, and resolves once no caller needs the streams that its tasks have returned. */
  takeLeave(): Promise<void> {
    this.post({ type: 'leaving' });
    return new Promise((resolve) => {
      if (this.hasLent && !this.hasHeardOfEnd) this.release = resolve;
      else resolve();
    });
  }

  isProcessEnding(): boolean {
    this.readUrgent();
    return this.hasHeardOfEnd;
  }

  /** For what has gone through the channel, which the coordinator must read before the next ack too. */
  markPosted(): void {
    this.flag = POSTED;
  }

  /** Returns the bit that makes the coordinator read what has been posted before it acts on the next ack. */
  takePostedFlag(): number {
    const { flag } = this;
    this.flag = 0;
    return flag;
  }

  /** Handles a message that has arrived, without waiting for the event loop. Returns false if there is none. */
  poll(): boolean {
    const message = this.next();
    if (message !== undefined) this.handle(message);
    return message !== undefined;
  }

  /** Takes in the urgent messages that have arrived, and leaves other messages until the caller's task has returned. */
  readUrgent(): void {
    for (let message = this.next(); message !== undefined; message = this.next()) this.handleSoon(message);
  }

  /** Fetches a payload that another worker left with the coordinator. It blocks, because a synchronous `join` cannot yield. */
  collect(key: number): PortPayload | undefined {
    this.post({ type: 'collect', key });
    for (let napMs = FIRST_NAP_MS; ; napMs = Math.min(napMs * 1.25, LONGEST_NAP_MS)) {
      const message = this.next();
      if (message === undefined) wait(this.sleepWord, 0, 0, napMs);
      else if (message.type === 'collected') return message.payload;
      else this.handleSoon(message);
    }
  }

  private handleSoon(message: ToWorker): void {
    soon(() => this.handle(message));
  }

  /** The next message that has arrived and is not urgent. */
  private next(): ToWorker | undefined {
    for (;;) {
      const message = pollPort(this.port)?.message as ToWorker | Urgent | undefined;
      if (message === undefined || !isUrgent(message)) return message;
      this.actOn(message);
    }
  }

  private actOn(message: Urgent): void {
    if (message.type === 'ping') {
      this.post({ type: 'pong' });
    } else if (message.type === 'released') {
      this.hasHeardOfEnd ||= message.isProcessEnding;
      this.release?.();
    } else {
      this.onUrgent(message);
    }
  }
}

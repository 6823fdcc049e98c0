/** A worker's end of its message port to the coordinator, for what cannot go through shared memory. */
import type { MessagePort, Transferable } from 'node:worker_threads';
import type { ChannelMessage, HandleMessage, ToCoordinator, ToWorker } from '../codec/port-messages.js';
import type { PortPayload } from '../codec/port-payload.js';
import { soon } from '../platform/clock.js';
import { pollPort, wait } from '../platform/threads.js';
import { POSTED } from '../protocol/memory/format.js';

const FIRST_NAP_MS = 0.02;
const LONGEST_NAP_MS = 2;

/** These are needed in the middle of a task, and handling them runs none of the user's code. */
export type Urgent = HandleMessage | ChannelMessage;

const URGENT = new Set<string>(['handle', 'forget', 'spill', 'wake'] satisfies Urgent['type'][]);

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
  private readonly onUrgent: (message: Urgent) => void;
  private flag = 0;

  /** `onUrgent` is called at once, whatever the worker is doing, so that those messages keep their order. */
  constructor(port: MessagePort, onUrgent: (message: Urgent) => void) {
    this.onUrgent = onUrgent;
    this.port = port;
    // The listener is also what keeps the thread alive, which a pending `waitAsync` does not.
    port.on('message', (message: ToWorker | Urgent) => {
      if (isUrgent(message)) onUrgent(message);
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

  post(message: ToCoordinator, moved: readonly object[] = []): void {
    const transfers =
      'payload' in message && message.payload
        ? [message.payload.bytes, ...(message.payload.copies ?? []), ...moved]
        : moved;
    this.port.postMessage(message, transfers as Transferable[]);
    this.flag = POSTED;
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
      this.onUrgent(message);
    }
  }
}

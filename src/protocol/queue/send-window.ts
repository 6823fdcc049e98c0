/**
 * Bounds how much a worker may have posted, of progress, output and messages, that the coordinator has not passed on
 * yet. Each thread has a window of its own, so one that dies leaves no count wrong.
 */

/** The units that the coordinator has passed on. It wraps at 32 bits. */
const CREDITED = 0;
const SENDER_WAITS = 1;
/** Set while the coordinator withholds credit on purpose, because the process's own stream is full. */
const SINK_IS_FULL = 2;

export const SEND_WINDOW_BYTES = 12;
const WINDOW_UNITS = 1024;
/** A main thread that gives no credit for this long may be blocked until this very task ends. */
const DEADLOCK_MS = 1000;

type Wait = (words: Int32Array, index: number, value: number, ms: number) => string;

export class SendWindow {
  private readonly words: Int32Array;
  private sent = 0;
  /** What the worker has allowed itself beyond the window, while the main thread was away. */
  private overdraft = 0;

  constructor(words: Int32Array) {
    this.words = words;
  }

  /** Worker only. Blocks until there is room for a message, which may be larger than the whole window. */
  awaitRoom(wait: Wait): void {
    const { words } = this;
    for (;;) {
      const credited = Atomics.load(words, CREDITED);
      const unread = (this.sent - credited) | 0;
      if (unread < WINDOW_UNITS) this.overdraft = 0;
      if (unread < WINDOW_UNITS + this.overdraft) return;
      Atomics.store(words, SENDER_WAITS, 1);
      const timedOut = wait(words, CREDITED, credited, DEADLOCK_MS) === 'timed-out';
      Atomics.store(words, SENDER_WAITS, 0);
      this.overdraft = timedOut && Atomics.load(words, SINK_IS_FULL) === 0 ? unread : 0;
    }
  }

  /** Worker only, once the message has been posted. */
  spend(units: number): void {
    this.sent = (this.sent + units) | 0;
  }

  /** Coordinator only. */
  credit(units: number): void {
    Atomics.add(this.words, CREDITED, units);
    if (this.senderWaits()) Atomics.notify(this.words, CREDITED);
  }

  senderWaits(): boolean {
    return Atomics.load(this.words, SENDER_WAITS) === 1;
  }

  /** Coordinator only. */
  setSinkFull(isFull: boolean): void {
    Atomics.store(this.words, SINK_IS_FULL, Number(isFull));
  }
}

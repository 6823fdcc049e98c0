/** Lets workers wake the coordinator when they have acks for it. */
import type { AsyncWait } from './async-wait.js';

const AWAKE = 0;
/** Wants to hear of every ack. */
export const ASLEEP = 1;
/** Has a timer running, and wants to hear only from a worker that has run out of work. */
export const DOZING = 2;

/** On a cache line of its own. No promise rests on it: to the protocol, a nap is one more way to be slow. */
const BURST = 16;

/**
 * The word on which the coordinator waits for acks, one for the whole pool. The coordinator announces its sleep and
 * then looks at the outboxes once more; a worker acks and then looks here.
 */
export class Doorbell {
  readonly words: Int32Array;

  constructor(words: Int32Array) {
    this.words = words;
  }

  /** Coordinator only. */
  announce(state: typeof ASLEEP | typeof DOZING): void {
    Atomics.store(this.words, 0, state);
  }

  /** Coordinator only. False if it must stay awake. One that dozes has a timer, which finds the acks that wait. */
  trySleep(state: typeof ASLEEP | typeof DOZING, wait: AsyncWait, hasAcks: () => boolean): boolean {
    this.announce(state);
    if ((state === DOZING || !hasAcks()) && wait.begin(this.words, 0, state)) return true;
    this.announceAwake();
    return false;
  }

  /** Coordinator only. */
  announceAwake(): void {
    Atomics.store(this.words, 0, AWAKE);
  }

  /** Workers, after an ack. */
  ring(): void {
    if (Atomics.load(this.words, 0) === ASLEEP) this.wake();
  }

  /** Workers, when they have acked and cannot go on without the coordinator. */
  ringUrgently(): void {
    if (Atomics.load(this.words, 0) !== AWAKE) this.wake();
  }

  /** Workers, when they run out of work. A coordinator that is asleep has read every ack, and is left alone. */
  ringIfDozing(): void {
    if (Atomics.load(this.words, 0) === DOZING) this.wake();
  }

  /** Coordinator only: calls are coming in a row, and no ack will be read until they end. */
  beginBurst(): void {
    Atomics.store(this.words, BURST, 1);
  }

  /** Coordinator only. */
  endBurst(): void {
    Atomics.store(this.words, BURST, 0);
    Atomics.notify(this.words, BURST);
  }

  inBurst(): boolean {
    return this.words[BURST] !== 0;
  }

  /** Workers, with the platform's `wait`. Returns at the end of the burst, if that comes sooner. */
  nap(ms: number, wait: (words: Int32Array, index: number, value: number, ms: number) => unknown): void {
    wait(this.words, BURST, 1, ms);
  }

  private wake(): void {
    if (Atomics.exchange(this.words, 0, AWAKE) !== AWAKE) Atomics.notify(this.words, 0);
  }
}

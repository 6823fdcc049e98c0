/** The real `Atomics`, with waiting and notifying between simulated threads, and with writes shown to the checks. */
import { noteWrite } from '../checks/claims.js';
import { type Alarm, type Machine, machine, type Thread } from './machine.js';

export interface Waiter {
  thread: Thread;
  buffer: ArrayBufferLike;
  byte: number;
  alarm?: Alarm;
  wake(outcome: 'ok' | 'timed-out'): void;
}

const real = globalThis.Atomics;
let latest: { machine: Machine; waiters: Set<Waiter> } | undefined;

/** Those that wait on a word, the longest waiting first. */
export function waiters(): Set<Waiter> {
  if (latest?.machine !== machine) latest = { machine, waiters: new Set() };
  return latest.waiters;
}

function byteOf(words: Int32Array, index: number): number {
  return words.byteOffset + index * words.BYTES_PER_ELEMENT;
}

function release(waiter: Waiter, outcome: 'ok' | 'timed-out'): void {
  waiters().delete(waiter);
  machine.cancelAlarm(waiter.alarm);
  waiter.wake(outcome);
}

export function addWaiter(words: Int32Array, index: number, ms: number, wake: Waiter['wake']): void {
  const waiter: Waiter = { thread: machine.current, buffer: words.buffer, byte: byteOf(words, index), wake };
  waiter.alarm = machine.after(ms, () => release(waiter, 'timed-out'));
  waiters().add(waiter);
}

export const simulatedAtomics = {
  /** Does nothing, but a thread may give way before it, as before any other of these. */
  pause(): void {},
  load: real.load,
  exchange: real.exchange,
  add: real.add,
  sub: real.sub,
  and: real.and,
  or: real.or,

  store(words: Int32Array, index: number, value: number): number {
    real.store(words, index, value);
    noteWrite(words, index);
    return value;
  },

  compareExchange(words: Int32Array, index: number, expected: number, value: number): number {
    const found = real.compareExchange(words, index, expected, value);
    if (found === expected) noteWrite(words, index);
    return found;
  },

  notify(words: Int32Array, index: number, most = Infinity): number {
    let woken = 0;
    for (const waiter of waiters()) {
      if (woken === most || waiter.buffer !== words.buffer || waiter.byte !== byteOf(words, index)) continue;
      release(waiter, 'ok');
      if (waiter.thread.isAlive) woken++;
    }
    return woken;
  },
};

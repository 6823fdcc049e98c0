import type { RunOptions } from 'skua';

/** A number from 0 up to 1. */
export type Random = () => number;

/** A Weyl sequence through MurmurHash3's finaliser: any seed will do, and a draw costs a few nanoseconds. */
export function seededRandom(seed: number): Random {
  let state = seed | 0;
  return () => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };
}

/** One call of `run`. Its outcome must hold `value` plus the item's id, and the same `padding`. */
export interface Call {
  task: string;
  input: unknown;
  options?: RunOptions;
  padding?: string;
}

const SHORT_LEASE: RunOptions = { leaseMs: 20 };
const AFFINITY_VALUES = 64;

function padded(value: number, length: number): Call {
  const padding = `${value},`.repeat(length);
  return { task: 'text', input: { value, padding }, padding };
}

/** Mostly plain items, so that kills land in the hot path, and some for every other way through the pool. */
export function ordinaryCall(random: Random, value: number, producer: number): Call {
  const draw = random();
  if (draw < 0.85) return { task: 'number', input: value };
  if (draw < 0.95) return padded(value, Math.floor(random() * 8));
  if (draw < 0.96) return { task: 'number', input: value, options: { priority: random() < 0.5 ? 'high' : 'low' } };
  if (draw < 0.97) return { task: 'number', input: value, options: { leaseMs: 60_000 } };
  if (draw < 0.99) return { task: 'once', input: { value, producer }, options: { maxAttempts: 1 } };
  if (draw < 0.995) return { task: 'number', input: value, options: { affinity: value % AFFINITY_VALUES } };
  if (draw < 0.9995) return { task: 'later', input: value };
  if (draw < 0.9997) return { task: 'throws', input: value };
  if (draw < 0.9998) return padded(value, 5000);
  return { task: 'shared', input: new Int32Array(new SharedArrayBuffer(4)).fill(value) };
}

export type Fault = 'kill' | 'exit' | 'heap' | 'hang' | 'stall' | 'block';

/** Kills from outside are the commonest, since only they land between any two instructions. */
export function chooseFault(random: Random): Fault {
  const draw = random();
  if (draw < 0.75) return 'kill';
  if (draw < 0.8) return 'exit';
  if (draw < 0.81) return 'heap';
  if (draw < 0.83) return 'hang';
  return draw < 0.95 ? 'stall' : 'block';
}

/** The faults that an item brings on itself. */
export function faultyCall(task: Exclude<Fault, 'kill' | 'block'>, value: number): Call {
  return { task, input: value, options: task === 'hang' || task === 'stall' ? SHORT_LEASE : undefined };
}

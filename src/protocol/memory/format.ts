/** The format word of a slot, an ack or an offer: where the value is, and what else the reader must know. */

export const UNDEFINED = 0;
export const NULL = 1;
export const FALSE = 2;
export const TRUE = 3;
/** Apart from `FLOAT`, so that a task's small integers stay small integers to the engine. */
export const INTEGER = 4;
export const FLOAT = 5;
/** Encoded, in shared bytes. */
export const BYTES = 6;
/** Encoded, in a message on the thread's port, together with whatever cannot be turned into bytes. */
export const BY_PORT = 7;
export const KIND_MASK = 7;

/** Slot: the payload also carries the caller's key and context. */
export const ENVELOPE = 1 << 3;
/** Slot: the worker records when the attempt starts and ends. */
export const TIMED = 1 << 4;
/** Slot: the caller listens to `ctx.progress`. */
export const PROGRESS = 1 << 5;
/** Slot: the payload is a batch of elements of a parallel loop. */
export const CHUNK = 1 << 6;
/** Slot: the payload is a span of a range. */
export const SPAN = 1 << 7;
/** Slot: the chunk stops at its first failure. */
export const HALT = 1 << 8;
/** Slot: the chunk's elements make one call, as an array. */
export const WHOLE = 1 << 9;
/** Slot: in place of its elements, the chunk holds the range of a file whose lines they are. */
export const LINES = 1 << 10;
/** Slot: the input stands for the task's arguments, and the task gets no context. */
export const ARGUMENTS = 1 << 11;
/** Slot: those arguments are two small integers, packed into one number. */
export const PAIR = 1 << 12;
/** Slot: a value of `ctx.progress` that cannot be sent is replaced by its error, and the task goes on. */
export const LENIENT_PROGRESS = 1 << 13;
/** Slot: the task yields values, which go through the worker's channel. */
export const ITERATE = 1 << 14;

/** Ack or offer: the value was thrown. */
export const THROWN = 1 << 3;
/** Ack: the worker has posted messages that must be read first. */
export const POSTED = 1 << 4;
/** Ack: the item came from another worker's deque. */
export const WAS_STOLEN = 1 << 5;
/** Ack: not an outcome; the claimant asks for an input that travels by port. */
export const FETCH = 1 << 6;
/** Ack: the error is the pool's own, such as a result that cannot be cloned, and a retry would repeat it. */
export const FINAL = 1 << 7;
/** Offer: the child returned a promise. */
export const WAS_ASYNC = 1 << 8;

/** The kind of a value that fits in a slot or an ack, or `BYTES` for one that needs encoding. */
export function kindOf(value: unknown): number {
  if (typeof value === 'number') return Object.is(value | 0, value) ? INTEGER : FLOAT;
  if (value === undefined) return UNDEFINED;
  if (value === null) return NULL;
  if (value === true) return TRUE;
  return value === false ? FALSE : BYTES;
}

interface Views {
  words: Int32Array;
  floats: Float64Array;
}

/** `at` is an even word index. */
export function writeInline(memory: Views, at: number, kind: number, value: unknown): void {
  if (kind === INTEGER) memory.words[at] = value as number;
  else if (kind === FLOAT) memory.floats[at >> 1] = value as number;
}

export function readInline(memory: Views, at: number, kind: number): unknown {
  if (kind === INTEGER) return memory.words[at];
  if (kind === UNDEFINED) return undefined;
  if (kind === FLOAT) return memory.floats[at >> 1];
  return kind === NULL ? null : kind === TRUE;
}

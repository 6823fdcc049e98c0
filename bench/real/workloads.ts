// What each case of the real-work scenario sends to its task, and how it checks what comes back. The tasks are passed
// in, so that a process which measures something else does not load their libraries.
import { isDeepStrictEqual } from 'node:util';
import { inflateSync } from 'node:zlib';
import type { TaskTable } from '../contenders/driver.js';
import { checkEqual } from '../scenarios/scenario.js';
import * as samples from './samples.js';

const KB = 1024;

/** One of the callers that keep a pool busy. It makes a call, waits for the result, and makes the next. */
export interface Caller {
  input(): unknown;
  /** Takes a result, and says by a quick look whether it can be the right one. */
  accept(result: unknown): boolean;
  /** Throws unless the latest result is right in full. */
  verify(result: unknown): void;
}

export interface Workload {
  name: string;
  task: string;
  /** The input is an ArrayBuffer that is transferred. */
  moves?: boolean;
  /** How many calls each thread has in flight, if not the scenario's usual number. */
  callsPerThread?: number;
  caller(seed: number, tasks: TaskTable): Caller;
}

/** A caller that sends the same input each time. `mark` picks a part of a result that is cheap to compare. */
function copied<Result>(
  name: string,
  task: string,
  make: (seed: number, tasks: TaskTable) => unknown,
  mark: (result: Result) => unknown = (result) => result,
): Workload {
  return {
    name,
    task,
    caller(seed, tasks) {
      const input = make(seed, tasks);
      const expected = tasks[task](input) as Result;
      // A pool makes plain objects of class instances, and the serial program does not.
      const cloned = structuredClone(expected);
      const expectedMark = mark(expected);
      return {
        input: () => input,
        accept: (result) => mark(result as Result) === expectedMark,
        verify: (result) => isDeepStrictEqual(result, cloned) || checkEqual(result, expected),
      };
    },
  };
}

const lengthOf = ({ length }: { length: number }): number => length;

const deflated: Workload = {
  name: 'Deflate 16 KB, transferred',
  task: 'deflate',
  moves: true,
  caller(seed, tasks) {
    const bytes = samples.logBytes(16 * KB, seed);
    const { length } = tasks.deflate(bytes.buffer) as Uint8Array;
    return {
      // Each call gives its buffer away, so each needs a new one, as it would get from a socket or a file.
      input: () => bytes.buffer.slice(0),
      accept: (result) => (result as Uint8Array).length === length,
      verify: (result) => checkEqual(inflateSync(result as Uint8Array), bytes),
    };
  },
};

/** A caller that sends back each buffer that it gets. `expectedAfter` gives the words after that many calls. */
function passedBack(
  buffer: ArrayBuffer,
  expectedAfter: (calls: number) => Int32Array,
  reset?: (words: Int32Array) => void,
): Caller {
  let held = buffer;
  let calls = 0;
  return {
    input() {
      reset?.(new Int32Array(held));
      return held;
    },
    accept(result) {
      held = result as ArrayBuffer;
      return new Int32Array(held)[0] === expectedAfter(++calls)[0];
    },
    verify: () => checkEqual(new Int32Array(held), expectedAfter(calls)),
  };
}

const tile: Workload = {
  name: 'Invert a 256 KB tile, transferred both ways',
  task: 'invertTile',
  moves: true,
  caller(seed, tasks) {
    const pixels = samples.noise(256 * KB, seed);
    const states = [pixels, tasks.invertTile(pixels.slice(0)) as ArrayBuffer].map((state) => new Int32Array(state));
    return passedBack(pixels.slice(0), (calls) => states[calls % 2]);
  },
};

/** It is a case about one size of payload, and has a target of its own, so the means over real tasks leave it out. */
export const LARGE_MOVE: Workload = {
  name: 'Checksum 16 MB, transferred both ways',
  task: 'stampChecksum',
  moves: true,
  callsPerThread: 2,
  caller(seed, tasks) {
    const buffer = samples.noise(16 * KB * KB, seed);
    const stamped = new Int32Array(tasks.stampChecksum(buffer.slice(0)) as ArrayBuffer);
    return passedBack(
      buffer,
      () => stamped,
      (words) => words.fill(0, 0, 1),
    );
  },
};

const DIMENSIONS = 1536;
const VECTORS = 1024;
let vectors: Float32Array | undefined;

function sharedVector(seed: number): Float32Array {
  if (vectors === undefined) {
    vectors = new Float32Array(new SharedArrayBuffer(VECTORS * DIMENSIONS * Float32Array.BYTES_PER_ELEMENT));
    for (let at = 0; at < vectors.length; at++) vectors[at] = Math.sin(at);
  }
  const start = (seed % VECTORS) * DIMENSIONS;
  return vectors.subarray(start, start + DIMENSIONS);
}

export const SHARED_VIEW = copied('Measure a 6 KB view on shared memory', 'vectorLength', sharedVector);

export const WORKLOADS: Workload[] = [
  copied('Validate an order (zod)', 'validateOrder', samples.order, ({ id }: { id: string }) => id),
  copied(
    'Verify a token (jsonwebtoken)',
    'verifyToken',
    (seed, tasks) => tasks.signToken(samples.claims(seed)),
    ({ sub }: { sub: string }) => sub,
  ),
  copied('Render 2 KB of Markdown (marked)', 'renderMarkdown', samples.markdown, lengthOf),
  copied('Render 50 records (React)', 'renderProducts', samples.products, lengthOf),
  copied('Parse 500 rows of CSV (papaparse)', 'parseCsv', samples.csv, (rows: { id: number }[]) => rows[499].id),
  copied('Parse 4 KB of source to an AST (acorn)', 'parseSource', samples.source, ({ end }: { end: number }) => end),
  deflated,
  tile,
  SHARED_VIEW,
  copied('Hash a 64 KB Buffer, copied', 'hashUpload', (seed) => samples.logBytes(64 * KB, seed)),
  copied('Measure a route of 200 points', 'measureRoute', samples.route),
  copied(
    'Sort 100 dated messages in 6 scripts',
    'sortMessages',
    samples.messages,
    ([first]: { text: string }[]) => first.text,
  ),
  LARGE_MOVE,
];

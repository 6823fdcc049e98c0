import { workerData } from 'node:worker_threads';

/** A count of starts, then for each the item's position, its attempt and its worker. */
const journal = workerData;
const sleepWord = new Int32Array(new SharedArrayBuffer(4));

function inspect({ secret, view, moved, config }) {
  const bytes = moved && new Uint8Array(moved);
  // The caller sees this only if the memory is shared.
  if (view) view[1] = view[0];
  return {
    secret: secret?.export()[0],
    view: view?.[0],
    moved: bytes && [bytes.length, bytes[0], bytes.at(-1)],
    config: config?.version,
  };
}

function finish(input, fault, ctx) {
  const { position, payload, view } = input;
  if (fault === 'exit') process.exit(1);
  if (fault === 'throw') throw Object.assign(new Error('as planned'), { position, attempt: ctx.attempt });
  if (fault === 'hang') Atomics.wait(sleepWord, 0, 0);
  while (fault === 'stall' && !ctx.aborted) Atomics.wait(sleepWord, 0, 0, 1);
  const { attempt, itemId, key, context } = ctx;
  return { position, payload, attempt, itemId, key, context, view, found: inspect(input) };
}

/** Attempt n meets `faults[n - 1]`. */
export function work(input, ctx) {
  // One store publishes the entry, so a kill leaves all of it or nothing.
  const entry = (input.position << 16) | (ctx.attempt << 4) | ctx.workerId;
  Atomics.store(journal, 1 + Atomics.add(journal, 0, 1), entry);
  ctx.progress({ position: input.position, attempt: ctx.attempt });
  const fault = input.faults[ctx.attempt - 1];
  if (input.napMs === undefined) return finish(input, fault, ctx);
  return new Promise((resolve) => setTimeout(resolve, input.napMs)).then(() => finish(input, fault, ctx));
}

import { workerData } from 'node:worker_threads';

/** For each producer, the last at-most-once item that started. The first word counts those that started twice. */
const starts = workerData;
const sleepWord = new Int32Array(new SharedArrayBuffer(4));

// Every result depends on the input and on the item's id, so one that reaches the wrong caller shows.

export function number(value, ctx) {
  return value + ctx.itemId;
}

export function text({ value, padding }, ctx) {
  return { sum: value + ctx.itemId, padding };
}

export function shared(view, ctx) {
  return view[0] + ctx.itemId;
}

export async function later(value, ctx) {
  await new Promise(setImmediate);
  return value + ctx.itemId;
}

export function throws(value, ctx) {
  throw Object.assign(new Error('as planned'), { sum: value + ctx.itemId });
}

export function once({ value, producer }, ctx) {
  if (Atomics.exchange(starts, 1 + producer, ctx.itemId) === ctx.itemId) Atomics.add(starts, 0, 1);
  return value + ctx.itemId;
}

// These go wrong on their first attempt, whose result must never arrive.

export function exit(value, ctx) {
  if (ctx.attempt === 1) process.exit(1);
  return value + ctx.itemId;
}

export function heap(value, ctx) {
  for (const hoard = []; ctx.attempt === 1; ) hoard.push(new Array(10_000).fill(value));
  return value + ctx.itemId;
}

export function stall(value, ctx) {
  if (ctx.attempt > 1) return value + ctx.itemId;
  while (!ctx.aborted) Atomics.wait(sleepWord, 0, 0, 1);
  return -1;
}

export function hang(value, ctx) {
  if (ctx.attempt === 1) Atomics.wait(sleepWord, 0, 0);
  return value + ctx.itemId;
}

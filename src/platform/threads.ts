/** Starts threads, reads their ports, and waits on shared memory. A simulation of the pool replaces this module. */
import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
  type WorkerOptions,
} from 'node:worker_threads';
import { openPortPairs, type PortPair, pollEitherPort, polledPort } from './polled-port.js';
import { RUNTIME } from './runtime.js';
import { shareClock } from './shared-clock.js';
import { shareTsNode } from './ts-node.js';

/** A new thread, and the main thread's end of a port that only skua uses. */
export interface StartedThread {
  worker: Worker;
  port: MessagePort;
}

/** Runs `script` on a new thread, whose first message is `boot` with the port's other end. Throws as `new Worker` does. */
export function startThread(script: string, options: WorkerOptions, boot: object): StartedThread {
  shareClock();
  shareTsNode();
  const worker = new Worker(script, { ...options, eval: true });
  const [near, far] = openChannel();
  worker.postMessage({ ...boot, port: far }, [far].flat());
  return { worker, port: portOf(near) };
}

/** One end of a channel, as it travels to its thread. */
export type ChannelEnd = MessagePort | PortPair;

/** Opens a channel whose ports can be both listened to and polled. */
export function openChannel(): [ChannelEnd, ChannelEnd] {
  if (RUNTIME === 'deno') return openPortPairs();
  const { port1, port2 } = new MessageChannel();
  return [port1, port2];
}

export function portOf(end: ChannelEnd): MessagePort {
  return Array.isArray(end) ? polledPort(end) : end;
}

/** Takes a message that has already arrived, without waiting for the event loop. */
export const pollPort: (port: MessagePort) => { message: unknown } | undefined =
  RUNTIME === 'node' ? receiveMessageOnPort : pollEitherPort;

export const { wait, waitAsync } = Atomics;

/** Ends the worker thread that calls it. */
export function exitThread(code: number): never {
  process.exit(code);
}

/** How much of its heap the calling thread uses. */
export function usedHeapBytes(): number {
  // The module is loaded here, so that a thread that never asks starts without it.
  return process.getBuiltinModule('node:v8').getHeapStatistics().used_heap_size;
}

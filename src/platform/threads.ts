/** Starts threads, reads their ports, and waits on shared memory. A simulation of the pool replaces this module. */
import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
  type WorkerOptions,
} from 'node:worker_threads';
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
  const { port1, port2 } = new MessageChannel();
  worker.postMessage({ ...boot, port: port2 }, [port2]);
  return { worker, port: port1 };
}

/** Takes a message that has already arrived, without waiting for the event loop. */
export const pollPort: (port: MessagePort) => { message: unknown } | undefined = receiveMessageOnPort;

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

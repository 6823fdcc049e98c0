/** What the coordinator and a worker say by port: only what is rare or cannot be bytes in shared memory. */
import type { MessagePort } from 'node:worker_threads';
import type { Layout } from '../protocol/memory/layout.js';
import type { Header } from './channel-format.js';
import type { PortPayload } from './port-payload.js';

/** A worker's first and only message on `parentPort`, which is the task module's from then on. */
export interface Boot {
  port: MessagePort;
  module: string;
  dynamicTasks: boolean;
  ownLaneFirst: boolean;
  unpooledBuffers?: boolean;
  layout: Layout;
  words: SharedArrayBuffer;
  bytes: SharedArrayBuffer;
  doorbell: SharedArrayBuffer;
  taskNames: SharedArrayBuffer;
  inputShapes: SharedArrayBuffer;
  resultShapes: SharedArrayBuffer;
  /** The words of the thread's `SendWindow`. */
  sendWindow?: SharedArrayBuffer;
  area: number;
  /** Where in `bytes` the thread's channel is. */
  channel: number;
  /** How many of the area's lease cells are for ordinary items. The rest are for nested ones. */
  concurrency: number;
  /** Within the group, where `workerId` is within the pool. */
  index: number;
  workerId: number;
  group: string | undefined;
  cores: number;
  /** What to add to the thread's nice value. */
  nice: number;
  recycleAfterTasks: number;
  recycleHeapBytes: number;
  /** The names of the pool's `errorClasses`. */
  errorClasses: string[];
  sticky: StickyCall[];
  /** The handles that are live. A thread may claim an item before the main thread gets to post it anything more. */
  handles: HandleMessage[];
}

/** A sticky broadcast, as a new thread runs it. */
export interface StickyCall {
  task: string;
  /** The input, and then the captured context. */
  payload: PortPayload;
  itemId: number;
  /** Whether that item is this worker's, and has not settled. */
  isAwaited: boolean;
}

/** Why a running attempt is no longer wanted. */
export type SignalReason = 'abort' | 'deadline' | 'timeout' | 'lease';

/** Sends a thread what a handle stands for, shared memory or an encoded value, or has it let go of some. */
export type HandleMessage =
  { type: 'handle'; id: number; content: SharedArrayBuffer | PortPayload } | { type: 'forget'; ids: number[] };

/** A record that did not fit its pipe, and the position there at which it belongs. */
export interface Spill {
  type: 'spill';
  position: number;
  header: Header;
  size: number;
  payload: PortPayload | undefined;
}

export type ChannelMessage = Spill | { type: 'wake' };

/** `ping` asks whether a thread's event loop still turns. `released` tells one that is leaving to wait for no stream. */
export type ControlMessage = { type: 'ping' } | { type: 'released'; isProcessEnding: boolean };

export type ToWorker =
  /** Without a payload if the attempt was fenced before it could start. For an item that only one worker may run, it may precede the claim. */
  | { type: 'input'; slot: number; id: number; payload: PortPayload | undefined }
  | { type: 'signal'; slot: number; reason: SignalReason }
  | { type: 'collected'; payload: PortPayload | undefined };

export type ToCoordinator =
  | ChannelMessage
  /** A worker that shares the coordinator's thread has its channel read at once, where another would block. */
  | { type: 'blocked' }
  | { type: 'loaded'; tasks: string[] }
  | { type: 'loadFailed'; error: PortPayload }
  /** The worker has nothing in flight, and exits after `teardown`. */
  | { type: 'leaving' }
  /** The thread's last message. `crash` describes the uncaught error that ended it. */
  | { type: 'exiting'; crash: string | undefined }
  | { type: 'pong' }
  | { type: 'teardownFailed'; error: PortPayload }
  | { type: 'result'; slot: number; payload: PortPayload }
  | { type: 'progress'; itemId: number; attempt: number; payload: PortPayload }
  | { type: 'output'; stream: 'stdout' | 'stderr'; chunk: string | Uint8Array; encoding: BufferEncoding | undefined }
  /** Workers have no ports to each other, so a forked child's payloads wait with the coordinator. */
  | { type: 'deposit'; key: number; payload: PortPayload }
  | { type: 'collect'; key: number }
  | { type: 'discard'; keys: number[] }
  /** A stolen child is still running after its parent has gone. */
  | { type: 'orphan'; ticket: number };

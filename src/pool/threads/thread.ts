/** The coordinator's handle on one worker thread: its port, its output and its counters, from its start to its exit. */
import source from 'thread:../../worker/main.ts';
import type { MessagePort, Transferable, Worker } from 'node:worker_threads';
import type { WorkerExitEvent } from '../../api/pool-types.js';
import { Channel } from '../../codec/channel.js';
import type { Header } from '../../codec/channel-format.js';
import type { ResolveHandle } from '../../codec/handles.js';
import { Decoder, Region, ShapeReader } from '../../codec/index.js';
import type {
  Boot,
  ChannelMessage,
  ControlMessage,
  HandleMessage,
  ToCoordinator,
  ToWorker,
} from '../../codec/port-messages.js';
import type { PortPayload } from '../../codec/port-payload.js';
import { now, SLICE_MS } from '../../platform/clock.js';
import { onNaturalExit } from '../../platform/process-exit.js';
import { pollPort, type StartedThread } from '../../platform/threads.js';
import type { Timer } from '../../platform/timers.js';
import { Gauges } from '../../protocol/memory/gauges.js';
import { clearPipe, PIPE_BYTES } from '../../protocol/queue/pipe.js';
import { SEND_WINDOW_BYTES, SendWindow } from '../../protocol/queue/send-window.js';
import type { GroupMemory } from './group-memory.js';
import { afterInboxes, Inbox } from './inbox.js';
import { hearOut } from './last-words.js';
import { ReturnedStreams } from './returned-streams.js';

/** The longest that the main thread spins for a worker's next record. */
const SPIN_MS = 0.03;

export interface ThreadListener {
  /** Finds the shared memory that a result names. */
  readonly resolveHandle: ResolveHandle;
  /** Called for each record of the thread's channel, possibly in the middle of a transition. */
  readonly recordRead: (thread: Thread, header: Header, value: unknown, size: number) => void;
  /** Called for what the thread does not handle itself, possibly in the middle of a transition. */
  received(thread: Thread, message: ToCoordinator): void;
  /** The thread's port has closed. Its `exit` follows, once Node has no request of its own pending there. */
  hungUp(thread: Thread): void;
  exited(thread: Thread, exitCode: number): void;
}

export type Launch = (script: string, boot: Omit<Boot, 'port'>) => StartedThread;

/** Threads share a slice of the event loop between them, but each gets this much. */
const LEAST_SLICE_MS = 0.1;

export class Thread {
  readonly worker: Worker;
  /** This is kept here because a `Worker` forgets it on exit. */
  readonly threadId: number;
  readonly area: number;
  readonly index: number;
  readonly workerId: number;
  readonly decoder: Decoder;
  readonly channel: Channel;
  readonly gauges: Gauges;
  readonly inbox: Inbox;
  readonly streams = new ReturnedStreams(() => this.release());
  readonly startedAt = now();
  loaded = false;
  /** Set once the thread has been told to end, or has said that it will. */
  ending: WorkerExitEvent['reason'] | undefined;
  terminating = false;
  /** Whether it has exited. The supervisor is told only when its last messages have been passed on. */
  hasExited = false;
  owesPong = false;
  /** Whether it was terminated and did not exit, so that the pool has gone on without it. */
  stuck = false;
  /** What it is dying of, if that is known. */
  cause: unknown;
  /** Bounds how long it may take to end. */
  timer: Timer | undefined;
  /** When its count of attempts was last seen to change, and to what. */
  lastActive = { at: this.startedAt, attempts: 0 };
  /** The tasks that it was running when it got stuck. */
  stuckIn: string[] = [];
  /** The thread's word that it is exiting. The process may run dry between this and the `exit` event. */
  private farewell: ToCoordinator | undefined;
  private awaitsRelease = false;
  private steals = 0;
  private ended = 0;
  private readonly endedBefore: number;
  private readonly slotTable: GroupMemory['slotTable'];
  private readonly port: MessagePort;
  private readonly listener: ThreadListener;
  private readonly results = new Map<number, PortPayload>();

  /** Throws what `new Worker` throws. */
  constructor(
    { slotTable, memory, bytes }: GroupMemory,
    boot: Omit<Boot, 'port'>,
    launch: Launch,
    listener: ThreadListener,
  ) {
    this.area = boot.area;
    this.index = boot.index;
    this.workerId = boot.workerId;
    this.listener = listener;
    this.slotTable = slotTable;
    this.endedBefore = slotTable.endedClaims(boot.area);
    this.decoder = new Decoder(new ShapeReader(new Region(boot.resultShapes)), listener.resolveHandle);
    this.decoder.unpooled = boot.unpooledBuffers === true;
    this.gauges = new Gauges(memory, boot.area);
    this.gauges.reset();
    for (const pipe of [boot.channel, boot.channel + PIPE_BYTES]) clearPipe(bytes.buffer, pipe);
    this.channel = new Channel({
      ...{ bytes, incoming: boot.channel, outgoing: boot.channel + PIPE_BYTES, spinMs: boot.cores > 1 ? SPIN_MS : 0 },
      errorClasses: boot.errorClasses,
      post: (message, moved) => this.post(message, moved),
      readPort: () => this.readMessages(),
      deliver: (header, value, size) => listener.recordRead(this, header, value, size),
    });
    const window = new Int32Array(new SharedArrayBuffer(SEND_WINDOW_BYTES));
    const sliceMs = Math.max(SLICE_MS / memory.layout.dimensions.threads, LEAST_SLICE_MS);
    this.inbox = new Inbox(new SendWindow(window), sliceMs, (report) => listener.received(this, report));
    const { worker, port } = launch(source, { ...boot, sendWindow: window.buffer as SharedArrayBuffer });
    this.worker = worker;
    this.port = port;
    this.threadId = worker.threadId;
    worker.on('error', (error) => {
      this.cause ??= error;
    });
    worker.on('message', this.inbox.countParentMessage);
    worker.on('messageerror', this.inbox.countParentMessage);
    const onClose = (): void => listener.hungUp(this);
    const unhook = onNaturalExit(worker, () => this.endWithProcess());
    worker.on('exit', (exitCode) => {
      this.hasExited = true;
      unhook();
      this.readMessages();
      this.channel.drain();
      this.channel.close();
      port.off('close', onClose).close();
      afterInboxes(this.inbox.isEmpty() ? [] : [this.inbox], () => listener.exited(this, exitCode));
    });
    port.on('close', onClose);
    port.on('message', (message: ToCoordinator) => this.receive(message));
    port.unref();
    worker.unref();
  }

  post(message: ToWorker | HandleMessage | ChannelMessage | ControlMessage, moved: readonly object[] = []): void {
    const transfers = 'payload' in message && message.payload ? [message.payload.bytes, ...moved] : moved;
    this.port.postMessage(message, transfers as Transferable[]);
  }

  ping(): void {
    this.owesPong = true;
    this.post({ type: 'ping' });
  }

  /** Lets a thread that is leaving go on to its `teardown`, whatever streams it still feeds. */
  release(): void {
    if (this.awaitsRelease) this.post({ type: 'released', isProcessEnding: false });
    this.awaitsRelease = false;
  }

  /** Handles all that the thread has posted so far, without waiting for the event loop. */
  readMessages(): void {
    for (let message = this.poll(); message !== undefined; message = this.poll()) if (message) this.receive(message);
  }

  takeResult(slot: number): PortPayload | undefined {
    const payload = this.results.get(slot);
    this.results.delete(slot);
    return payload;
  }

  /** The attempts that have ended on this thread. This widens a 32-bit count, so maintenance calls it regularly. */
  attempts(): number {
    this.ended += (this.slotTable.endedClaims(this.area) - this.endedBefore - this.ended) >>> 0;
    return this.ended;
  }

  /** The items and children that this thread has stolen, widened in the same way. */
  stolen(): number {
    this.steals += (this.gauges.steals() - this.steals) >>> 0;
    return this.steals;
  }

  /** Returns `null` for a message that cannot be read. Whoever needs that message finds it missing. */
  private poll(): ToCoordinator | undefined | null {
    try {
      return pollPort(this.port)?.message as ToCoordinator | undefined;
    } catch {
      return null;
    }
  }

  private *endWithProcess(): Generator<void> {
    if (!this.loaded || this.terminating) return;
    this.post({ type: 'released', isProcessEnding: true });
    this.slotTable.retire(this.area);
    yield* hearOut(this, () => this.farewell ?? this.poll());
  }

  private receive(message: ToCoordinator): void {
    const externals = message.type === 'result' || message.type === 'spill' ? message.payload?.externals : undefined;
    if (externals !== undefined) this.streams.adopt(externals);
    if (message.type === 'result') {
      this.results.set(message.slot, message.payload);
    } else if (message.type === 'output' || message.type === 'progress') {
      this.inbox.add(message);
    } else if (message.type === 'spill' || message.type === 'wake') {
      this.channel.receive(message);
    } else if (message.type === 'blocked') {
      this.channel.drain();
    } else if (message.type === 'pong') {
      this.owesPong = false;
    } else if (message.type === 'exiting') {
      this.farewell = message;
    } else {
      this.awaitsRelease ||= message.type === 'leaving';
      this.listener.received(this, message);
    }
  }
}

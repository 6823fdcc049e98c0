/** The coordinator's handle on one worker thread: its port, its output and its counters, from its start to its exit. */
import source from 'thread:../../worker/main.ts';
import type { MessagePort, Transferable, Worker } from 'node:worker_threads';
import type { WorkerExitEvent } from '../../api/pool-types.js';
import { Channel } from '../../codec/channel.js';
import type { Header } from '../../codec/channel-format.js';
import type { ResolveHandle } from '../../codec/handles.js';
import { Decoder, Region, ShapeReader } from '../../codec/index.js';
import type { Boot, ChannelMessage, HandleMessage, ToCoordinator, ToWorker } from '../../codec/port-messages.js';
import type { PortPayload } from '../../codec/port-payload.js';
import { now } from '../../platform/clock.js';
import { pollPort, type StartedThread } from '../../platform/threads.js';
import type { Timer } from '../../platform/timers.js';
import { Gauges } from '../../protocol/memory/gauges.js';
import { clearPipe, PIPE_BYTES } from '../../protocol/queue/pipe.js';
import { afterTransition } from '../items/callbacks.js';
import type { GroupMemory } from './group-memory.js';

/** The longest that the main thread spins for a worker's next record. */
const SPIN_MS = 0.03;

export interface ThreadListener {
  /** Finds the shared memory that a result names. */
  readonly resolveHandle: ResolveHandle;
  /** Called for each record of the thread's channel, possibly in the middle of a transition. */
  readonly recordRead: (thread: Thread, header: Header, value: unknown, size: number) => void;
  /** Called for every message but results and output, possibly in the middle of a transition. */
  received(thread: Thread, message: ToCoordinator): void;
  /** The thread's port has closed. Its `exit` follows, once Node has no request of its own pending there. */
  hungUp(thread: Thread): void;
  exited(thread: Thread, exitCode: number): void;
}

export type Launch = (script: string, boot: Omit<Boot, 'port'>) => StartedThread;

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
  readonly startedAt = now();
  loaded = false;
  /** Set once the thread has been told to end, or has said that it will. */
  ending: WorkerExitEvent['reason'] | undefined;
  terminating = false;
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
      post: (message, moved) => this.post(message, moved),
      readPort: () => this.readMessages(),
      deliver: (header, value, size) => listener.recordRead(this, header, value, size),
    });
    const { worker, port } = launch(source, boot);
    this.worker = worker;
    this.port = port;
    this.threadId = worker.threadId;
    worker.on('error', (error) => {
      this.cause ??= error;
    });
    const onClose = (): void => listener.hungUp(this);
    worker.on('exit', (exitCode) => {
      this.readMessages();
      this.channel.drain();
      this.channel.close();
      listener.exited(this, exitCode);
      port.off('close', onClose).close();
    });
    port.on('close', onClose);
    port.on('message', (message: ToCoordinator) => this.receive(message));
    port.unref();
    worker.unref();
  }

  post(message: ToWorker | HandleMessage | ChannelMessage, moved: readonly object[] = []): void {
    const transfers = 'payload' in message && message.payload ? [message.payload.bytes, ...moved] : moved;
    this.port.postMessage(message, transfers as Transferable[]);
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

  private receive(message: ToCoordinator): void {
    if (message.type === 'result') this.results.set(message.slot, message.payload);
    else if (message.type === 'spill' || message.type === 'wake') this.channel.receive(message);
    else if (message.type === 'blocked') this.channel.drain();
    else if (message.type !== 'output') this.listener.received(this, message);
    else afterTransition(() => process[message.stream].write(message.chunk, message.encoding));
  }
}

import source from 'thread:../../worker/main.ts';
import { MessageChannel, type MessagePort, receiveMessageOnPort, type Transferable, Worker } from 'node:worker_threads';
import type { WorkerExitEvent } from '../../api/pool-types.js';
import { Decoder, Region, ShapeReader } from '../../codec/index.js';
import type { Boot, ToCoordinator, ToWorker } from '../../codec/port-messages.js';
import type { PortPayload } from '../../codec/port-payload.js';
import { now } from '../../platform/clock.js';
import type { Timer } from '../../platform/timers.js';
import { Gauges } from '../../protocol/memory/gauges.js';
import type { Group } from '../dispatch/dispatcher.js';

export interface ThreadListener {
  received(thread: Thread, message: ToCoordinator): void;
  /** The thread's port has closed. Its `exit` follows, once Node has no request of its own pending there. */
  hungUp(thread: Thread): void;
  exited(thread: Thread, exitCode: number): void;
}

/** One worker thread, from `new Worker` to its `exit`. */
export class Thread {
  readonly worker: Worker;
  /** Kept, since a `Worker` forgets it on exit. */
  readonly threadId: number;
  readonly area: number;
  readonly index: number;
  readonly workerId: number;
  readonly decoder: Decoder;
  readonly gauges: Gauges;
  readonly startedAt = now();
  loaded = false;
  /** Set once the thread has been told to end, or has said that it will. */
  ending: WorkerExitEvent['reason'] | undefined;
  terminating = false;
  /** Terminated, and given up on. */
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
  private readonly group: Group;
  private readonly port: MessagePort;
  private readonly listener: ThreadListener;
  private readonly results = new Map<number, PortPayload>();

  constructor(group: Group, boot: Omit<Boot, 'port'>, listener: ThreadListener) {
    this.area = boot.area;
    this.index = boot.index;
    this.workerId = boot.workerId;
    this.listener = listener;
    this.group = group;
    this.endedBefore = group.slotTable.endedClaims(boot.area);
    this.decoder = new Decoder(new ShapeReader(new Region(boot.resultShapes)));
    this.gauges = new Gauges(group.memory, boot.area);
    this.gauges.reset();
    this.worker = new Worker(source, { ...group.settings.workerOptions, eval: true });
    this.threadId = this.worker.threadId;
    const { port1, port2 } = new MessageChannel();
    this.port = port1;
    this.worker.postMessage({ ...boot, port: port2 }, [port2]);
    this.worker.on('error', (error) => {
      this.cause ??= error;
    });
    const onClose = (): void => listener.hungUp(this);
    this.worker.on('exit', (exitCode) => {
      this.readMessages();
      listener.exited(this, exitCode);
      port1.off('close', onClose).close();
    });
    port1.on('close', onClose);
    port1.on('message', (message: ToCoordinator) => this.receive(message));
    port1.unref();
    this.worker.unref();
  }

  post(message: ToWorker, moved: readonly object[] = []): void {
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

  /** The attempts that have ended on this thread. Widens a 32-bit count, so it is called at every patrol. */
  attempts(): number {
    this.ended += (this.group.slotTable.endedClaims(this.area) - this.endedBefore - this.ended) >>> 0;
    return this.ended;
  }

  /** Likewise for the items and children that it has stolen. */
  stolen(): number {
    this.steals += (this.gauges.steals() - this.steals) >>> 0;
    return this.steals;
  }

  /** `null` for a message that cannot be read, which whoever needs it will miss. */
  private poll(): ToCoordinator | undefined | null {
    try {
      return receiveMessageOnPort(this.port)?.message;
    } catch {
      return null;
    }
  }

  private receive(message: ToCoordinator): void {
    if (message.type === 'result') this.results.set(message.slot, message.payload);
    else if (message.type === 'output') process[message.stream].write(message.chunk, message.encoding);
    else this.listener.received(this, message);
  }
}

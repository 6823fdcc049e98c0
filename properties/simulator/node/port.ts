/** A message port between two simulated threads. Messages are cloned and transferred by Node's `structuredClone`. */
import type { Transferable } from 'node:worker_threads';
import { simulatedAtomics } from '../machine/atomics.js';
import type { Thread } from '../machine/machine.js';
import { Emitter } from './emitter.js';

export class Port extends Emitter {
  isClosed = false;
  readonly inbox: unknown[] = [];
  private peer: Port = this;
  private readonly thread: Thread;

  constructor(thread: Thread) {
    super();
    this.thread = thread;
    this.ref();
  }

  static between(one: Thread, other: Thread): [Port, Port] {
    const ends: [Port, Port] = [new Port(one), new Port(other)];
    ends[0].peer = ends[1];
    ends[1].peer = ends[0];
    return ends;
  }

  override on(name: string, listener: (message: never) => void): this {
    if (name === 'message') this.thread.addEvent(this, () => this.deliver());
    return super.on(name, listener);
  }

  postMessage(message: unknown, transfer: readonly Transferable[] = []): void {
    simulatedAtomics.pause();
    const { peer } = this;
    const copy = structuredClone(message, { transfer: [...transfer] });
    if (this.isClosed) return;
    peer.inbox.push(copy);
    peer.thread.addEvent(peer, () => peer.deliver());
  }

  /** Both ends hear of it, after the messages that they have been sent. */
  close(): void {
    if (this.isClosed) return;
    for (const end of [this, this.peer]) {
      end.isClosed = true;
      end.unref();
      end.thread.addEvent(end, () => end.emit('close'));
    }
  }

  ref(): void {
    if (!this.isClosed) this.thread.handles.add(this);
  }

  unref(): void {
    this.thread.handles.delete(this);
  }

  private deliver(): void {
    if (this.inbox.length === 0 || this.listenersOf('message').length === 0) return;
    if (this.inbox.length > 1) this.thread.addEvent(this, () => this.deliver());
    this.emit('message', this.inbox.shift());
  }
}

/** A worker's end of its channel: it sends for running tasks, holds them back, and passes on what comes for them. */
import { Channel } from '../codec/channel.js';
import { CREDIT, type Header, NESTED_ITEM } from '../codec/channel-format.js';
import type { Digest } from '../codec/digest.js';
import { type Encoder, Region } from '../codec/index.js';
import { standIns } from '../codec/own-errors.js';
import type { Boot } from '../codec/port-messages.js';
import { refusedByPort } from '../codec/port-payload.js';
import { wait } from '../platform/threads.js';
import { PIPE_BYTES } from '../protocol/queue/pipe.js';
import type { CoordinatorPort } from './coordinator-port.js';

/** Long enough for a sleeping main thread to wake and answer. */
const SPIN_MS = 0.15;
/** With this many records unread at the coordinator's port, a task is blocked until it has caught up. */
const MAX_UNREAD_SPILLS = 16;
/** How often a blocked task looks whether it is still wanted. */
export const BLOCK_MS = 5;

export interface ChannelListener {
  answered(header: Header, value: unknown): void;
  credited(header: Header): void;
  offered(hint: number, depth: number): void;
}

export class WorkerChannel extends Channel {
  private readonly port: CoordinatorPort;
  /** A test pool's worker shares the coordinator's thread, where waiting for it would never end. */
  readonly sharesThread: boolean;

  constructor(
    boot: Pick<Boot, 'bytes' | 'channel' | 'cores' | 'errorClasses'>,
    port: CoordinatorPort,
    sharesThread: boolean,
    listener: ChannelListener,
  ) {
    super({
      bytes: new Region(boot.bytes),
      incoming: boot.channel + PIPE_BYTES,
      outgoing: boot.channel,
      spinMs: boot.cores > 1 ? SPIN_MS : 0,
      errorClasses: boot.errorClasses,
      post: (message, moved) => port.post(message, moved),
      readPort: () => port.readUrgent(),
      deliver(header, value) {
        if (header.kind === CREDIT) listener.credited(header);
        else if (header.kind === NESTED_ITEM) listener.offered(header.first, header.second);
        else listener.answered(header, value);
      },
    });
    this.decoder.withErrorClasses(standIns(boot.errorClasses));
    this.port = port;
    this.sharesThread = sharesThread;
  }

  /** Sends an encoder's content, which `what` names in the error if the port refuses it. */
  sendForTask(header: Header, encoder: Encoder, what: string, moved?: readonly object[], digest?: Digest): void {
    try {
      this.send(header, encoder, moved, digest);
    } catch (cause) {
      throw refusedByPort(what, cause, moved);
    }
    this.port.markPosted();
    while (this.writer.unreadSpills() >= MAX_UNREAD_SPILLS) {
      if (this.sharesThread) this.port.post({ type: 'blocked' });
      else this.writer.waitForReader(wait, BLOCK_MS);
      this.drain();
    }
  }
}

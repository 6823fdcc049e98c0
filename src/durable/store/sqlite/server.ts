// An app's server for the processes that attach to its store: it takes their calls, and sends them replies and changes.

import type { Socket } from 'node:net';
import { setTimeout } from '../../../platform/clock.js';
import type { Change } from '../contract.js';
import { storeFailure } from './failures.js';
import {
  ANY_CHANGE,
  type Call,
  CLIENT_READS,
  CLIENT_WRITES,
  type FromThread,
  failureOf,
  type Reply,
} from './protocol.js';
import { frameOf, GREETING, MAX_CALL_BYTES, MAX_REPLY_BYTES, receive } from './wire.js';

/** Changes are gathered for this long after each report, so that a busy app does not wake every client at every commit. */
const REPORT_EVERY_MS = 5;

const frame = (answer: FromThread) => frameOf(answer, MAX_REPLY_BYTES);

export class Server {
  readonly #path: string;
  readonly #sockets = new Set<Socket>();
  /** Clients that were not reading when there were changes. Nothing is buffered for them. */
  readonly #behind = new WeakSet<Socket>();
  #unreported: Change[] | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  admit(socket: Socket, submit: (call: Call) => void): void {
    this.#sockets.add(socket);
    socket.on('close', () => this.#sockets.delete(socket));
    socket.on('drain', () => this.#behind.delete(socket) && socket.write(frame({ replies: [], changes: ANY_CHANGE })));
    socket.write(frameOf(GREETING, MAX_REPLY_BYTES));
    receive(socket, MAX_CALL_BYTES, (value) => {
      const call = value as Call;
      const allowed = call.receipt ? CLIENT_WRITES : CLIENT_READS;
      if (!allowed.includes(call.method)) throw new TypeError('Not a call that a client may make');
      submit(call);
    });
  }

  reply(socket: Socket, reply: Reply): void {
    try {
      socket.write(frame({ replies: [reply], changes: [] }));
    } catch (error) {
      const failure = failureOf(storeFailure(this.#path, error));
      socket.write(frame({ replies: [{ number: reply.number, failure }], changes: [] }));
    }
  }

  report(changes: Change[]): void {
    if (this.#sockets.size === 0 || changes.length === 0) return;
    if (this.#unreported) return void this.#unreported.push(...changes);
    const bytes = frame({ replies: [], changes });
    for (const socket of this.#sockets) {
      if (socket.writableNeedDrain) this.#behind.add(socket);
      else socket.write(bytes);
    }
    const gathered: Change[] = [];
    this.#unreported = gathered;
    setTimeout(() => {
      this.#unreported = undefined;
      this.report(gathered);
    }, REPORT_EVERY_MS);
  }

  /** Each client then sends its unanswered calls to whoever has the store next. */
  hangUp(): void {
    for (const socket of this.#sockets) socket.destroy();
  }
}

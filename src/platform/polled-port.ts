/**
 * A port that can be both listened to and polled on Deno. There a listener takes a message off its port some time before
 * it is called, so a poll in between misses that message and returns the next. Here messages wait on a port that has no
 * listener, and a second port only says that there are some.
 */
import { EventEmitter } from 'node:events';
import { MessageChannel, type MessagePort, receiveMessageOnPort, type Transferable } from 'node:worker_threads';

/** One end of both channels, in a form that can be transferred. */
export type PortPair = [data: MessagePort, doorbell: MessagePort];

export function openPortPairs(): [PortPair, PortPair] {
  const data = new MessageChannel();
  const doorbell = new MessageChannel();
  return [
    [data.port1, doorbell.port1],
    [data.port2, doorbell.port2],
  ];
}

/** Has the part of `MessagePort` that a pool uses. */
class PolledPort extends EventEmitter {
  readonly #data: MessagePort;
  readonly #doorbell: MessagePort;

  constructor([data, doorbell]: PortPair) {
    super();
    this.#data = data;
    this.#doorbell = doorbell;
    // As on a true port, messages wait for the first listener.
    const start = (event: string): void => {
      if (event !== 'message') return;
      this.off('newListener', start);
      doorbell.on('message', () => this.#deliverOne());
    };
    this.on('newListener', start);
    doorbell.on('close', () => {
      while (this.listenerCount('message') > 0 && this.#deliverOne());
      this.emit('close');
    });
  }

  postMessage(message: unknown, transfers?: Transferable[]): void {
    this.#data.postMessage(message, transfers);
    this.#doorbell.postMessage(null);
  }

  poll(): { message: unknown } | undefined {
    return receiveMessageOnPort(this.#data);
  }

  unref(): void {
    this.#doorbell.unref();
  }

  close(): void {
    this.#data.close();
    this.#doorbell.close();
  }

  /** Each message rings once. A ring finds nothing if a poll has taken its message. */
  #deliverOne(): boolean {
    let received: { message: unknown } | undefined;
    try {
      received = this.poll();
    } catch (error) {
      this.emit('messageerror', error);
      return true;
    }
    if (received !== undefined) this.emit('message', received.message);
    return received !== undefined;
  }
}

export function polledPort(pair: PortPair): MessagePort {
  return new PolledPort(pair) as unknown as MessagePort;
}

/** This goes by the method, because `skua/testing` has its own copy of the class. */
export function pollEitherPort(port: MessagePort): { message: unknown } | undefined {
  return 'poll' in port ? (port as unknown as PolledPort).poll() : receiveMessageOnPort(port);
}

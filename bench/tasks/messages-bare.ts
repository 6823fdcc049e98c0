// The same tasks as one writes them without a pool: each job has a MessageChannel, and each value or call a message.
import { type MessagePort, parentPort, receiveMessageOnPort } from 'node:worker_threads';
import { type Asking, askEach, askEachSync, rows } from './messages.js';

export interface Call {
  callId: number;
  id: number;
}

interface Answer {
  callId: number;
  value: string;
}

const jobs = {
  /** Every value is acknowledged, and at most `window` of them are on their way. */
  async rows({ count, window }: { count: number; window: number }, port: MessagePort): Promise<void> {
    let unacknowledged = 0;
    let resume = (): void => {};
    port.on('message', () => {
      unacknowledged--;
      resume();
    });
    for (const value of rows(count)) {
      if (unacknowledged === window) await new Promise<void>((resolve) => (resume = resolve));
      unacknowledged++;
      port.postMessage(value);
    }
    port.postMessage(null);
  },

  async ask(asking: Asking, port: MessagePort): Promise<void> {
    const waiting = new Map<number, (value: string) => void>();
    let lastCallId = 0;
    port.on('message', ({ callId, value }: Answer) => {
      waiting.get(callId)?.(value);
      waiting.delete(callId);
    });
    const call = (id: number): Promise<string> =>
      new Promise((resolve) => {
        waiting.set(++lastCallId, resolve);
        port.postMessage({ callId: lastCallId, id } satisfies Call);
      });
    port.postMessage(await askEach(asking, call));
  },

  /** The main thread raises `answered` after it has posted each answer. */
  askSync({ count, answered }: { count: number; answered: Int32Array }, port: MessagePort): void {
    let calls = 0;
    const call = (id: number): string => {
      port.postMessage({ callId: calls, id } satisfies Call);
      while (Atomics.load(answered, 0) === calls) Atomics.wait(answered, 0, calls);
      calls++;
      return (receiveMessageOnPort(port) as { message: Answer }).message.value;
    };
    port.postMessage(askEachSync(count, call));
  },
};

export type Jobs = typeof jobs;

parentPort?.on('message', ({ job, input, port }: { job: keyof Jobs; input: never; port: MessagePort }) => {
  jobs[job](input, port);
});

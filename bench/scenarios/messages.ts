// The messages scenario: generators and host calls, against the same written by hand over a MessageChannel.
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import type { Pool } from 'skua';
import { compiledPath } from '../contenders/driver.js';
import * as tasks from '../tasks/messages.js';
import type { Call, Jobs } from '../tasks/messages-bare.js';
import { BATCH, type Case, checkEach, checkEqual, type Scenario } from './scenario.js';

const VALUES = 10_000;
/** The values that the hand-written sender may have on their way, where it does not wait for each. */
const WINDOW = 256;
const AT_ONCE = 50;

let bareWorker: Worker | undefined;

/** Starts a job on the hand-written worker, and gives the main thread's end of its channel. */
function startByHand<Job extends keyof Jobs>(job: Job, input: Parameters<Jobs[Job]>[0]): MessagePort {
  bareWorker ??= new Worker(compiledPath('bench/tasks/messages-bare.js'));
  const { port1, port2 } = new MessageChannel();
  bareWorker.postMessage({ job, input, port: port2 }, [port2]);
  return port1;
}

function readByHand(window: number): Promise<string[]> {
  const port = startByHand('rows', { count: VALUES, window });
  const values: string[] = [];
  return new Promise((resolve) => {
    port.on('message', (value: string | null) => {
      if (value === null) return port.close();
      values.push(value);
      port.postMessage(0);
    });
    port.on('close', () => resolve(values));
  });
}

/** Answers the job's calls until it sends its result. */
function answerByHand(port: MessagePort, answered?: Int32Array): Promise<number> {
  return new Promise((resolve) => {
    port.on('message', (message: Call | number) => {
      if (typeof message === 'number') {
        port.close();
        return resolve(message);
      }
      port.postMessage({ callId: message.callId, value: tasks.resolveId(message.id) });
      if (answered === undefined) return;
      Atomics.add(answered, 0, 1);
      Atomics.notify(answered, 0);
    });
  });
}

interface Programs<Result> {
  skua?(pool: Pool<typeof tasks>): Promise<Result>;
  byHand?(): Promise<Result>;
}

function rateCase<Result>(
  name: string,
  count: number,
  programs: Programs<Result>,
  check: (result: Result) => void,
): Case {
  const { skua, byHand } = programs;
  return {
    name,
    contenders: [...(skua ? ['skua'] : []), ...(byHand ? ['bare-threads'] : [])],
    async measure(session) {
      if (byHand && session.contender.name !== 'skua')
        return { rate: await session.rate(count, { work: byHand, check }) };
      const settings = { host: { resolveId: tasks.resolveId } };
      const pool = await session.skua<typeof tasks>({ module: 'bench/tasks/messages.js', settings });
      return { rate: await session.rate(count, { work: () => skua?.(pool) as Promise<Result>, check }) };
    },
  };
}

const valuesCase = (name: string, programs: Programs<string[]>): Case =>
  rateCase(name, VALUES, programs, (values) => checkEach(values, VALUES, tasks.row));

const callsCase = (name: string, programs: Programs<number>): Case =>
  rateCase(name, BATCH, programs, (right) => checkEqual(right, BATCH, 'the number of right answers'));

async function readAll(iterable: AsyncIterable<string>): Promise<string[]> {
  const values: string[] = [];
  for await (const value of iterable) values.push(value);
  return values;
}

const asyncCalls = (atOnce: number): Programs<number> => ({
  skua: (pool) => pool.run('ask', { count: BATCH, atOnce }),
  byHand: () => answerByHand(startByHand('ask', { count: BATCH, atOnce })),
});

export const messages: Scenario = {
  name: 'messages',
  title: 'Generators and host calls',
  method:
    'Short strings a second from one task, and calls a second from one task to the main thread. `bare-threads` is a ' +
    'MessageChannel by hand, with a message for each value or call and one for each acknowledgement or answer. Its ' +
    `sender waits for each acknowledgement, or runs ${WINDOW} values ahead.`,
  contenders: ['skua', 'bare-threads'],
  thisBuildOnly: true,
  maxRounds: 3,
  cases: [
    valuesCase('values', { skua: (pool) => readAll(pool.iterate('rows', VALUES)), byHand: () => readByHand(1) }),
    valuesCase('values, async generator', { skua: (pool) => readAll(pool.iterate('asyncRows', VALUES)) }),
    valuesCase('values, sent ahead', { byHand: () => readByHand(WINDOW) }),
    callsCase('async calls', asyncCalls(1)),
    callsCase(`async calls, ${AT_ONCE} at once`, asyncCalls(AT_ONCE)),
    callsCase('blocking calls', {
      skua: (pool) => pool.run('askSync', BATCH),
      byHand() {
        const answered = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
        return answerByHand(startByHand('askSync', { count: BATCH, answered }), answered);
      },
    }),
  ],
};

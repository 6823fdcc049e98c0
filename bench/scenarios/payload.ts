import { runAll } from '../contenders/driver.js';
import { POOLS } from '../contenders/index.js';
import { BATCH, type Case, checkEach, checkEqual, fullOnly, listOf, type Scenario } from './scenario.js';

const KB = 1024;
const MB = KB * KB;
/** Large payloads come in batches of about this size, but at least one for each thread. */
const BATCH_BYTES = 4 * MB;
/** About what `record` comes to as JSON. */
const RECORD_BYTES = 80;

const sizeName = (bytes: number): string =>
  bytes >= MB ? `${bytes / MB} MB` : bytes >= KB ? `${bytes / KB} KB` : `${bytes} B`;

const batchSize = (bytes: number, threads: number): number =>
  Math.max(threads, Math.min(BATCH, Math.floor(BATCH_BYTES / bytes)));

function record(id: number): object {
  return { id, name: `customer-${id}`, score: id / 8 + 0.1, active: id % 2 === 0, tags: ['new', 'eu'] };
}

/** Text that is flat in memory and different for each index. */
const text = (bytes: number, index: number): string => Buffer.alloc(bytes, `${index} skuas `).toString('latin1');

export function echoCase(name: string, bytes: number, make: (index: number) => unknown): Case {
  return {
    name,
    async measure(session) {
      const driver = await session.driver();
      const inputs = session.keep(() => listOf(batchSize(bytes, session.plan.threads), make));
      const rate = await session.rate(inputs.length, {
        work: () => runAll(driver, 'echo', inputs),
        check: (results) => checkEach(results.map(asBuffer), inputs.length, (index) => inputs[index]),
      });
      return { rate };
    },
  };
}

/** The peers hand a Buffer back as a Uint8Array, which is not held against them. */
function asBuffer(value: unknown): unknown {
  return value instanceof Uint8Array ? Buffer.from(value.buffer, value.byteOffset, value.length) : value;
}

const stringCase = (bytes: number): Case => echoCase(`${sizeName(bytes)} string`, bytes, (index) => text(bytes, index));

const bufferCase = (bytes: number): Case =>
  echoCase(`${sizeName(bytes)} Buffer`, bytes, (index) => Buffer.alloc(bytes, `${index} `));

/** Records cost far more than their bytes, so their batches are smaller. */
export const recordsCase = (count: number): Case =>
  echoCase(`${count.toLocaleString('en-US')} records`, count * RECORD_BYTES * 16, (index) =>
    listOf(count, (offset) => record(index + offset)),
  );

function transferCase(bytes: number): Case {
  return {
    name: `${sizeName(bytes)} moved`,
    async measure(session) {
      const { move } = await session.driver({ suite: 'transfer' });
      if (!move) throw new Error(`${session.contender.name} cannot transfer`);
      const count = batchSize(bytes, session.plan.threads * 2);
      const buffers = session.keep(() => listOf(count, (index) => new Int32Array(bytes / 4).fill(index).buffer));
      const rate = await session.rate(count, {
        work: () => Promise.all(buffers.map((buffer) => move('handBack', buffer) as PromiseLike<ArrayBuffer>)),
        check(results) {
          for (const [index, result] of results.entries()) {
            checkEqual(buffers[index].byteLength, 0, 'the length of a moved buffer');
            checkEqual(new Int32Array(result)[bytes / 4 - 1], index);
            buffers[index] = result;
          }
        },
      });
      return { rate };
    },
  };
}

export const smallPayloads: Scenario = {
  name: 'echo',
  title: 'Small payloads',
  method: 'Values a second, sent to a thread and back. The object has five fields, one of them an array.',
  contenders: POOLS,
  cases: [
    fullOnly(echoCase('number', 8, (index) => index + 0.5)),
    echoCase('small object', RECORD_BYTES, record),
    stringCase(KB),
  ],
};

export const largePayloads: Scenario = {
  name: 'payload',
  title: 'Larger payloads',
  method:
    'Values a second, sent to a thread and back. A record is the small object. ' +
    'Moved buffers are transferred both ways, except by poolifier, which cannot transfer a result.',
  contenders: POOLS,
  maxRounds: 5,
  cases: [
    fullOnly(stringCase(64 * KB)),
    fullOnly(stringCase(MB)),
    fullOnly(stringCase(16 * MB)),
    fullOnly(recordsCase(100)),
    fullOnly(recordsCase(10_000)),
    fullOnly(bufferCase(KB)),
    bufferCase(64 * KB),
    fullOnly(bufferCase(MB)),
    fullOnly(bufferCase(16 * MB)),
    fullOnly(transferCase(KB)),
    transferCase(64 * KB),
    fullOnly(transferCase(MB)),
    fullOnly(transferCase(16 * MB)),
  ],
};

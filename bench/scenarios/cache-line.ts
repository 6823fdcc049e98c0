import type * as skuaTasks from '../tasks/skua-only.js';
import { type Case, checkEqual, fullOnly, listOf, type Scenario } from './scenario.js';

const WRITES = 500_000;

function writersCase(name: string, threads: number): Case {
  return {
    name,
    async measure(session) {
      const pool = await session.skua<typeof skuaTasks>({ module: 'bench/tasks/skua-only.js', threads });
      const word = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
      const { mean } = await session.time({
        work: () => Promise.all(listOf(threads, () => pool.run('raise', { word, count: WRITES }))),
        check: () => checkEqual(Atomics.exchange(word, 0, 0), threads * WRITES),
      });
      return { itemTime: mean / WRITES };
    },
  };
}

export const cacheLine: Scenario = {
  name: 'line',
  title: 'A contended cache line',
  method: 'What one atomic write costs a thread, alone and while another writes to the same word.',
  contenders: ['skua'],
  cases: [writersCase('alone', 1), writersCase('two writers', 2)].map(fullOnly),
};

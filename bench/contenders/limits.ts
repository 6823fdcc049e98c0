import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import * as tasks from '../tasks/common.js';
import { compiledPath, type Start, type TaskTable } from './driver.js';

/** A plain loop on the main thread: what a pool has to beat to be worth having. */
export const startSerial: Start = async () => ({
  run: async (task, input) => (tasks as TaskTable)[task](input),
  async runAll(task, inputs) {
    const run = (tasks as TaskTable)[task];
    return inputs.map((input) => run(input));
  },
  close: async () => {},
});

/** Threads that each get an equal share of the inputs in one message: the best that a pool could do with even work. */
export const startBareThreads: Start = async ({ threads, suite }) => {
  const script = compiledPath(`bench/tasks/${suite === 'real' ? 'real-' : ''}bare.js`);
  const workers = Array.from({ length: threads }, () => new Worker(script));
  const ask = async (worker: Worker, task: string, inputs: unknown[]): Promise<unknown[]> => {
    worker.postMessage({ task, inputs });
    const [results] = await once(worker, 'message');
    return results;
  };
  return {
    run: async (task, input) => (await ask(workers[0], task, [input]))[0],
    async runAll(task, inputs) {
      const cut = (index: number): number => Math.round((inputs.length * index) / threads);
      const shares = workers.map((worker, index) => ask(worker, task, inputs.slice(cut(index), cut(index + 1))));
      return ([] as unknown[]).concat(...(await Promise.all(shares)));
    },
    close: () => Promise.all(workers.map((worker) => worker.terminate())),
  };
};

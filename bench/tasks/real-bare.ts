// A bare thread of the real-work scenario. It makes its own inputs and runs the serial program, so nothing is sent.
import { parentPort } from 'node:worker_threads';
import type { TaskTable } from '../contenders/driver.js';
import { Load } from '../real/load.js';
import { WORKLOADS } from '../real/workloads.js';
import * as tasks from './real.js';

export interface Stint {
  workload: number;
  ms: number;
}

const table: TaskTable = tasks;
const loads: Load[] = [];

parentPort?.on('message', async ({ inputs: [{ workload, ms }] }: { inputs: Stint[] }) => {
  loads[workload] ??= new Load(WORKLOADS[workload], table, 1);
  const { rate } = await loads[workload].run((task, input) => table[task](input), ms);
  parentPort?.postMessage([rate]);
});

import { parentPort } from 'node:worker_threads';
import type { TaskTable } from '../contenders/driver.js';
import * as tasks from './common.js';

parentPort?.on('message', ({ task, inputs }: { task: string; inputs: unknown[] }) => {
  const run = (tasks as TaskTable)[task];
  parentPort?.postMessage(inputs.map((input) => run(input)));
});

// Keeps a number of calls of one workload in flight for a time, as the requests of a busy server would, and checks them.
import type { TaskTable } from '../contenders/driver.js';
import { startThreadCpuMeter } from '../measured/meters.js';
import { checkEqual, listOf } from '../scenarios/scenario.js';
import type { Caller, Workload } from './workloads.js';

/** Runs a task, in a pool or on the spot. */
export type Call = (task: string, input: unknown) => unknown;

export interface Throughput {
  /** Calls a second. */
  rate: number;
  /** The calling thread's processor time for a call, in milliseconds, where the system tells it. */
  mainCpu?: number;
}

export class Load {
  readonly #task: string;
  readonly #callers: Caller[];

  constructor(workload: Workload, tasks: TaskTable, inFlight: number) {
    this.#task = workload.task;
    this.#callers = listOf(inFlight, (index) => workload.caller(index, tasks));
  }

  /** Every result gets a quick check as it comes. Each caller's last one is compared in full, outside the timing. */
  async run(call: Call, ms: number): Promise<Throughput> {
    let calls = 0;
    const readCpu = startThreadCpuMeter();
    const start = performance.now();
    const lastResults = await Promise.all(
      this.#callers.map(async (caller) => {
        for (;;) {
          const result = await call(this.#task, caller.input());
          checkEqual(caller.accept(result), true);
          calls++;
          if (performance.now() - start >= ms) return result;
        }
      }),
    );
    const rate = (calls * 1000) / (performance.now() - start);
    const cpuMs = readCpu();
    for (const [index, caller] of this.#callers.entries()) caller.verify(lastResults[index]);
    return cpuMs === undefined ? { rate } : { rate, mainCpu: cpuMs / calls };
  }
}

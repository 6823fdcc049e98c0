import { setTimeout as sleep } from 'node:timers/promises';
import { createPool, type DeadLetter, type Pool, type PoolStats, type RedeliveryEvent, type RunOptions } from 'skua';
import { EXTENSION, type PoolExtension } from '../../src/pool/extension.js';
import { type Cargo, CargoMaker } from './cargo.js';
import type { Scenario, Step } from './scenario.js';

/** What the task returns, or the fields of what a call rejects with. */
export interface Outcome {
  position?: number;
  payload?: unknown;
  found?: Cargo['expected'];
  /** The view of the input, sent back. */
  view?: Int32Array;
  attempt?: number;
  itemId?: number;
  key?: string;
  code?: string;
  attempts?: unknown[];
}

export interface Call {
  position: number;
  step: Step;
  options: RunOptions;
  cargo: Cargo;
  /** Absent if the call was refused, or joined an earlier one's key. */
  id?: number;
  status: 'pending' | 'fulfilled' | 'rejected';
  outcome: Outcome;
  /** What its `onProgress` got, and whether the call had settled by then. */
  reports: { position: number; attempt: number; late: boolean }[];
}

/** All that could be seen of one scenario. */
export interface History {
  calls: Call[];
  /** In the order in which tasks began. */
  starts: { position: number; attempt: number; workerId: number }[];
  acks: { id: number; attempt: number; accepted: boolean }[];
  redeliveries: RedeliveryEvent[];
  deadLetters: DeadLetter[];
  droppedLetters: DeadLetter[];
  stats: PoolStats;
}

const JOURNAL_ENTRIES = 8192;
const STALL_LEASE_MS = 15;
/** No scenario takes nearly this long, so whatever is unsettled by then is lost. */
const PATIENCE_MS = 40_000;

function optionsOf({ options, faults, abortAfterMs }: Step, { options: { groups } }: Scenario): RunOptions {
  const chosen = { ...options };
  if (groups === undefined) delete chosen.group;
  if (faults.includes('stall') || faults.includes('hang')) chosen.leaseMs = STALL_LEASE_MS;
  if (abortAfterMs !== undefined) chosen.signal = AbortSignal.timeout(abortAfterMs);
  return chosen;
}

function submit(pool: Pool, call: Call): Promise<void> {
  const { position, options, cargo } = call;
  const { payload, faults, napMs, listens } = call.step;
  if (cargo.parts.moved) options.transfer = [cargo.parts.moved];
  if (listens) options.onProgress = (report) => call.reports.push({ ...report, late: call.status !== 'pending' });
  const input = { position, payload, faults, napMs, ...cargo.parts };
  const settle = (status: Call['status']) => (outcome: Outcome) => void Object.assign(call, { status, outcome });
  const plain = Object.keys(options).length === 0;
  return pool.run('work', input, plain ? undefined : options).then(settle('fulfilled'), settle('rejected'));
}

async function disturb(pool: Pool, { after }: Step): Promise<void> {
  if (after === 'kill') pool.killWorker();
  if (after === 'block') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  if (after === 'turn') await sleep(1);
}

function unsettledAndSettled({ queued, running, completed, failed }: PoolStats): number {
  return queued + running + completed + failed;
}

/** Plays a scenario on real threads. */
export async function play(scenario: Scenario): Promise<History> {
  const journal = new Int32Array(new SharedArrayBuffer(4 * JOURNAL_ENTRIES));
  const seen: Omit<History, 'starts' | 'stats'> = {
    calls: [],
    acks: [],
    redeliveries: [],
    deadLetters: [],
    droppedLetters: [],
  };
  const context = scenario.captures ? { capture: () => seen.calls.length } : undefined;
  const pool = createPool(new URL('./tasks.js', import.meta.url), {
    ...scenario.options,
    context,
    workerData: journal,
  });
  const extension = (pool as unknown as { [EXTENSION]: PoolExtension })[EXTENSION];
  extension.observe({ acked: (id, attempt, accepted) => seen.acks.push({ id, attempt, accepted }) });
  pool.on('redelivery', (event) => seen.redeliveries.push(event));
  pool.on('deadLetter', (letter) => seen.deadLetters.push(letter));
  pool.on('deadLetterDropped', (letter) => seen.droppedLetters.push(letter));
  try {
    await pool.started();
    const cargoMaker = new CargoMaker(pool, scenario);
    const settled: Promise<void>[] = [];
    for (const [position, step] of scenario.steps.entries()) {
      const call: Call = {
        position,
        step,
        options: optionsOf(step, scenario),
        cargo: cargoMaker.beforeCall(step, position),
        status: 'pending',
        outcome: {},
        reports: [],
      };
      const before = unsettledAndSettled(pool.stats());
      settled.push(submit(pool, call));
      // A pool numbers the items that it accepts from 1, and each result holds the id that its task saw.
      if (unsettledAndSettled(pool.stats()) > before) call.id = before + 1;
      seen.calls.push(call);
      cargoMaker.afterCall(step);
      await disturb(pool, step);
    }
    const ended = Promise.all([...settled, pool[scenario.ending]()]).then(() => pool.close());
    if (await Promise.race([ended, sleep(PATIENCE_MS, true, { ref: false })])) {
      const pending = seen.calls.filter(({ status }) => status === 'pending').map(({ position }) => position);
      throw new Error(`The pool did not end. Unsettled calls: [${pending}]. ${JSON.stringify(pool.stats())}`);
    }
    const starts = [...journal.subarray(1, 1 + journal[0])]
      .filter((entry) => entry !== 0)
      .map((entry) => ({ position: entry >> 16, attempt: (entry >> 4) & 0xfff, workerId: entry & 0xf }));
    return { ...seen, starts, stats: pool.stats() };
  } finally {
    await pool.destroy();
  }
}

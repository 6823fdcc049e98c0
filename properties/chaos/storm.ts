import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { createPool, type Pool, type PoolOptions } from 'skua';
import { EXTENSION, type PoolExtension } from '../../src/pool/extension.js';
import { Audit, type Violations } from './audit.js';
import { type Call, chooseFault, type Fault, faultyCall, ordinaryCall, type Random, seededRandom } from './workload.js';

export interface Plan {
  seed: number;
  threads: number;
  /** The mean number of items between two faults. */
  faultEvery: number;
  /** Asked often. Once it says so, no more is submitted and the rest must settle. */
  isOver(tally: Tally): boolean;
}

export interface Tally {
  items: number;
  /** Threads that ended: from any cause, and then by cause. */
  deaths: number;
  kills: number;
  exits: number;
  heapExhaustions: number;
  terminatedHangs: number;
  expiredLeases: number;
  mainThreadBlocks: number;
}

export interface Summary extends Tally {
  redelivered: number;
  staleAcks: number;
  deadLettered: number;
  violations: Violations;
  examples: string[];
}

/** Each keeps one item unsettled. */
const PRODUCERS = 4096;
/** A run opens with each of these, one at a time, amid this many items. */
const OPENING_FAULTS: Fault[] = ['heap', 'exit', 'kill', 'hang', 'stall', 'block'];
const OPENING_ITEMS = 256;
const LONGEST_BLOCK_MS = 50;
const LOOK_MS = 50;
/** Items are lost if none settles for this many looks. Counting looks, not time, allows for a starved process. */
const PATIENCE = 2400;

/** One pool under load and faults. */
export class Storm {
  private readonly plan: Plan;
  private readonly random: Random;
  private readonly audit = new Audit();
  private readonly starts = new Int32Array(new SharedArrayBuffer(4 * (1 + PRODUCERS)));
  /** Each producer's unsettled item, or 0. */
  private readonly awaited = new Float64Array(PRODUCERS);
  private readonly pool: Pool;
  /** The workers that have loaded: killing one that has not would test nothing. */
  private readonly targets = new Set<number>();
  private readonly tally: Tally = {
    items: 0,
    deaths: 0,
    kills: 0,
    exits: 0,
    heapExhaustions: 0,
    terminatedHangs: 0,
    expiredLeases: 0,
    mainThreadBlocks: 0,
  };
  private over = false;

  constructor(plan: Plan) {
    this.plan = plan;
    this.random = seededRandom(plan.seed);
    this.pool = createPool(new URL('./tasks.js', import.meta.url), {
      threads: plan.threads,
      concurrency: 4,
      maxAttempts: Infinity,
      backoff: { initialMs: 0 },
      graceMs: 50,
      resourceLimits: { maxOldGenerationSizeMb: 32 },
      workerData: this.starts,
      // Inheriting tsx's loader would make each thread several times dearer to start.
      execArgv: [],
      [EXTENSION]: { onWorkerReady: (_: unknown, workerId: number) => this.targets.add(workerId) },
    } as PoolOptions);
    this.observe();
  }

  async run(): Promise<Summary> {
    const { pool, audit, tally } = this;
    let finished = false;
    this.drive().then(() => {
      finished = true;
    });
    for (let looks = 0; looks < PATIENCE && !finished; looks++) {
      const before = audit.settledCount;
      await sleep(LOOK_MS);
      if (audit.settledCount > before) looks = 0;
    }
    this.over = true;
    for (const id of this.awaited) if (id !== 0) audit.report('lost', id, 'never settled');
    if (!finished && audit.violations.lost === 0) throw new Error('A thread that should have started or ended has not');
    const { redelivered, staleAcks, deadLettered } = pool.stats();
    const violations = { ...audit.violations, startedTwice: this.starts[0] };
    const summary = { ...tally, redelivered, staleAcks, deadLettered, violations, examples: [...audit.examples] };
    await pool.destroy();
    return summary;
  }

  private observe(): void {
    const { pool, audit, tally } = this;
    const extension = (pool as unknown as { [EXTENSION]: PoolExtension })[EXTENSION];
    extension.observe({ acked: (id, _, accepted) => accepted && audit.accepted(id) });
    pool.on('workerExit', ({ workerId, reason, cause }) => {
      this.targets.delete(workerId);
      tally.deaths++;
      if (reason === 'killed') tally.kills++;
      else if (reason === 'terminated') tally.terminatedHangs++;
      else if ((cause as { code?: string } | undefined)?.code === 'ERR_WORKER_OUT_OF_MEMORY') tally.heapExhaustions++;
      else tally.exits++;
    });
    pool.on('redelivery', ({ reason }) => {
      if (reason === 'lease') tally.expiredLeases++;
    });
    // An at-most-once item that dies is counted, and of no further use.
    pool.on('deadLetter', ({ id }) => pool.deadLetters.discard(id));
  }

  private async drive(): Promise<void> {
    for (const fault of OPENING_FAULTS) await this.strikeAlone(fault);
    await Promise.all(Array.from({ length: PRODUCERS }, (_, producer) => this.produce(producer)));
  }

  /** In the storm a kill can end an attempt before its own fault does, so a short run could miss the rare kinds. */
  private async strikeAlone(fault: Fault): Promise<void> {
    await this.pool.started();
    const death = fault === 'stall' || fault === 'block' ? undefined : once(this.pool, 'workerExit');
    const faults = Array.from({ length: OPENING_ITEMS }, (_, at) => (at === OPENING_ITEMS / 2 ? fault : undefined));
    await Promise.all([death, ...faults.map((own, producer) => this.submit(producer, own))]);
  }

  private async produce(producer: number): Promise<void> {
    const { random, plan } = this;
    while (!this.over) await this.submit(producer, random() * plan.faultEvery < 1 ? chooseFault(random) : undefined);
  }

  private async submit(producer: number, fault: Fault | undefined): Promise<void> {
    const { pool, audit, tally, random, plan } = this;
    const value = Math.floor(random() * 2 ** 30);
    const call = (fault && this.inject(fault, value)) ?? ordinaryCall(random, value, producer);
    // A pool numbers its items from 1, and each result holds the id that its task saw.
    const id = ++tally.items;
    this.awaited[producer] = id;
    audit.submitted(id);
    let rejected = false;
    let outcome: unknown;
    try {
      outcome = await pool.run(call.task, call.input, call.options);
    } catch (error) {
      outcome = error;
      rejected = true;
    }
    audit.settled(id, value, call, outcome, rejected);
    this.awaited[producer] = 0;
    if (id % 1024 === 0) this.over ||= plan.isOver(tally);
  }

  /** Returns a call if the fault is an item's own. */
  private inject(fault: Fault, value: number): Call | undefined {
    if (fault === 'kill') {
      const victim = [...this.targets][value % this.targets.size];
      if (this.targets.delete(victim)) this.pool.killWorker(victim);
    } else if (fault === 'block') {
      this.tally.mainThreadBlocks++;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1 + (value % LONGEST_BLOCK_MS));
    } else {
      return faultyCall(fault, value);
    }
    return undefined;
  }
}

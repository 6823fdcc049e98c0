/** What has really happened in the run that is under way, as seen from above the pool and from below it. */
import type { Memory } from '../../../src/protocol/memory/layout.js';
import { openMemory } from '../../../src/protocol/memory/layout.js';
import { TaskNames } from '../../../src/protocol/memory/task-names.js';
import type { SlotTable } from '../../../src/protocol/queue/slot-table.js';
import type { WorkerBoot } from '../../../src/worker/parts.js';
import { machine, type Thread } from '../machine/machine.js';
import type { SimulatedWorker } from '../node/threads.js';
import type { CallPlan, Scenario } from '../scenario.js';

/** One action of the script that gives the pool work. It has a task of its own, by whose name its items are known. */
export class Call {
  readonly name: string;
  readonly plan: CallPlan;
  readonly jobs: Job[] = [];
  readonly claims: Claim[] = [];
  maxAttempts = 3;
  leaseMs = Infinity;
  timeoutMs = Infinity;
  deadlineMs = Infinity;
  delayMs = 0;
  graceMs = 0;
  affinity: number | undefined;
  retryOnError: CallPlan['options']['retryOnError'];
  /** When its signal began to fire, and when that was over. */
  abortingAt = Infinity;
  abortedAt = Infinity;

  onClaim = (): void => {};

  constructor(name: string, plan: CallPlan) {
    this.name = name;
    this.plan = plan;
  }

  /** Whether its items cannot be matched with its jobs, as when one item stands for several elements of a loop. */
  get isUnmatched(): boolean {
    return ['map', 'stream', 'range', 'reduce'].includes(this.plan.method) || this.name === 'configure';
  }
}

/** One input for which an outcome is owed. */
export interface Job {
  id: number;
  call: Call;
  submittedAt: number;
  /** The length of the main thread's finished turns by then. */
  mainBusyMs: number;
  starts: Start[];
  /** From when the pool's method has returned until its promise has settled. */
  isWaiting: boolean;
  settledAt: number;
  replays: number;
}

/** One call of a task function. */
export interface Start {
  serial: number;
  job: Job;
  worker: WorkerRecord;
  /** Not known for an element of a loop. */
  claim: Claim | undefined;
  outcome: 'running' | 'returned' | 'threw';
  mishap: string | undefined;
  sawAborted: boolean;
  reportsHeard: number;
  hostCalls: number;
}

/** A slot that a worker has won, as read from shared memory at that step. */
export interface Claim {
  call: Call;
  itemId: number;
  attempt: number;
  slot: number;
  worker: WorkerRecord;
  at: number;
  /** The last reading of the worker's clock before the claim, from which its limits count. */
  stampedAt: number;
  /** When each heartbeat began and ended. */
  heartbeats: [number, number][];
  ackedAt: number;
  /** The number of its worker's turn in which it was acked. */
  ackedInTurn: number;
  /** Whether its input goes by port, and its worker has yet to ask for it. */
  mustAsk: boolean;
  mainStalledMs: number;
  mainBusyMs: number;
  start: Start | undefined;
  /** When the pool said that the attempt had failed, and how long the next was to wait. */
  failure: { at: number; delayMs: number; isCharged: boolean } | undefined;
  reports: number;
  acksSeen: number;
  /** Whether observers were told that its ack counted. */
  isSaidAccepted: boolean;
}

export interface WorkerRecord {
  handle: SimulatedWorker;
  thread: Thread;
  boot: WorkerBoot;
  memory: Memory;
  taskNames: TaskNames;
  claims: Claim[];
  /** The forked children of other workers that it is running. */
  guests: number;
  /** The input of the last sticky broadcast that it ran. */
  version: number;
  termination: 'killed' | 'closed' | 'grace' | 'dead' | undefined;
  hasExited: boolean;
}

/** `problem` is left out if every promise was kept. */
export interface Verdict {
  problem?: string;
  story: string[];
  /** How often each thing of interest happened. */
  counts: Record<string, number>;
}

/** `docs/contributing/proof.md` says what each means. */
export type Rule =
  | 'never lost'
  | 'acked once'
  | 'a crash is a redelivery'
  | 'the same input'
  | 'work conserving'
  | 'a good neighbour'
  | 'one victim'
  | 'no leaks'
  | 'as documented';

export let record: RunRecord;

export class RunRecord {
  readonly scenario: Scenario;
  readonly verdict: Verdict = { story: [], counts: {} };
  readonly calls = new Map<string, Call>();
  readonly jobs: Job[] = [];
  readonly starts: Start[] = [];
  readonly workers: WorkerRecord[] = [];
  /** The promises of the pool that have yet to settle, and what each is for. */
  readonly awaited = new Map<object, string>();
  readonly warnings: string[] = [];
  closedAt = Infinity;
  /** From when the pool may reject work that it has accepted, and terminate its threads. */
  destroyedAt = Infinity;
  /** Set during a call of `killWorker`. */
  isKilling = false;
  /** How many of the next threads are to fail as they load. */
  startsToFail = 0;
  /** The input of the latest sticky broadcast that has resolved, and when. */
  sticky = { version: 0, at: 0 };
  /** By their memory. */
  readonly slotTables = new Map<object, SlotTable<unknown>>();
  onEvent = (): void => {};
  loadModule = (): Record<string, unknown> => ({});

  constructor(scenario: Scenario) {
    this.scenario = scenario;
    record = this;
  }

  tell(what: string, thread = machine.current): void {
    if (!machine.isHalted)
      this.verdict.story.push(`${machine.elapsedMs.toFixed(2).padStart(9)} ms  ${thread.name.padEnd(11)} ${what}`);
  }

  /** Tells of something that another thread may be racing with. */
  happen(what: string): void {
    this.tell(what);
    this.onEvent();
  }

  count(what: string): void {
    this.verdict.counts[what] = (this.verdict.counts[what] ?? 0) + 1;
  }

  /** Halts the run instead of throwing, since the pool would catch what its user's code throws. */
  check(holds: unknown, rule: Rule, problem: string): void {
    if (holds || machine.isHalted) return;
    this.verdict.problem = `${rule}: ${problem}`;
    this.tell(`✗ ${problem}`);
    machine.isHalted = true;
  }

  warned({ message }: Error): void {
    this.tell(`warns: ${message}`);
    this.warnings.push(message);
    this.check(!/ threw: (?!on purpose)|had not stopped/.test(message), 'as documented', `the pool warned: ${message}`);
  }

  addWorker(handle: SimulatedWorker, boot: WorkerBoot): WorkerRecord {
    const memory = openMemory(boot.layout, boot.words);
    const { thread } = handle;
    const worker = {
      handle,
      thread,
      boot,
      memory,
      taskNames: new TaskNames(new Uint16Array(boot.taskNames)),
      claims: [],
      guests: 0,
      version: 0,
      termination: undefined,
      hasExited: false,
    };
    this.workers.push(worker);
    this.tell(`starts ${thread.name}`);
    return worker;
  }

  workerOn(thread: Thread): WorkerRecord | undefined {
    return this.workers.findLast((worker) => worker.thread === thread);
  }

  currentWorker(): WorkerRecord {
    return this.workerOn(machine.current) as WorkerRecord;
  }

  addJob(call: Call): Job {
    const job = {
      id: this.jobs.length,
      call,
      submittedAt: machine.time,
      mainBusyMs: machine.main.busyMs,
      starts: [],
      isWaiting: false,
      settledAt: Infinity,
      replays: 0,
    };
    this.jobs.push(job);
    call.jobs.push(job);
    return job;
  }
}

/** How late something may be because other threads had the processor, and timers count whole milliseconds. */
export const SLACK_MS = 30;
/** Leases are stamped in whole microseconds. */
export const ROUNDING_MS = 0.002;

/** No timer can fire within a turn, and other events may go first. The monitor judges how long turns are. */
export function deadlineActedOnBy({ submittedAt, call, mainBusyMs }: Job): number {
  return submittedAt + call.deadlineMs + machine.main.busyMs - mainBusyMs;
}

export function nameOfClaim({ call, itemId, attempt }: Claim): string {
  return `item ${itemId} (${call.name}), attempt ${attempt}`;
}

/** What the pool may still count as in flight on a worker: its claims that had no ack when this turn began. */
export function openClaims({ claims }: WorkerRecord): Claim[] {
  return claims.filter(({ ackedAt }) => ackedAt >= machine.main.turnStartedAt);
}

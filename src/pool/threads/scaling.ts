/** Decides how many threads a group has, and how soon one that has ended is replaced. The supervisor carries it out. */
import { now } from '../../platform/clock.js';
import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import type { GroupMemory } from './group-memory.js';
import type { StartFailures } from './start-failures.js';
import type { Thread } from './thread.js';

/** Workers are named by their index within the group. A wait of `Infinity` leaves a worker to `nextToStart`. */
export interface ScalingPolicy {
  readonly minThreads: number;
  /** A thread above `minThreads` stops after this long without work. */
  readonly idleTimeoutMs: number;
  /** Whether `nextToStart` depends on what the lanes hold, and so is asked at each turn of the ack loop. */
  readonly followsLanes: boolean;
  /** Which of the workers that have no thread is to get one now, if any. */
  nextToStart(vacant: readonly number[]): number | undefined;
  /** Whether a worker that has been idle for long enough may stop. */
  maySpare(index: number): boolean;
  /** The wait before a thread that has exited is replaced. `hadWork`: it took attempts with it. */
  restartDelayMs(thread: Thread, hadWork: boolean, cause: unknown): number;
  /** The same when `new Worker` has thrown. */
  startFailed(index: number, cause: unknown): number;
  /** Asked when such a wait has passed. If the answer is no, the worker waits as long again. */
  mayRestart?(): boolean;
}

const FIRST_RESTART_MS = 10;
const LONGEST_RESTART_MS = 5000;
/** A thread that has lived this long was no part of a crash loop. */
const SETTLED_LIFE_MS = 10_000;

interface Parts {
  group: GroupMemory;
  minThreads: number;
  idleTimeoutMs: number;
  failures: StartFailures;
  /** Whether any thread of the pool has ever loaded. */
  hasLoaded(): boolean;
  /** How many threads can run nothing until an item that their host call has submitted is done. */
  blockedThreads(): number;
  /** `isNews`: no other start has failed in this group for a while. */
  startFailed(index: number, cause: unknown, isNews: boolean): void;
}

/** A pool's own policy: enough threads for what the lanes hold, and a backoff for those that keep dying. */
export class LaneScaling implements ScalingPolicy {
  readonly minThreads: number;
  readonly idleTimeoutMs: number;
  readonly followsLanes = true;
  private readonly parts: Parts;
  /** By worker, how many of its threads in a row have died without doing any work. */
  private readonly idleDeaths: number[];

  constructor(parts: Parts) {
    this.parts = parts;
    this.minThreads = parts.minThreads;
    this.idleTimeoutMs = parts.idleTimeoutMs;
    this.idleDeaths = Array.from({ length: parts.group.threads }, () => 0);
  }

  nextToStart(vacant: readonly number[]): number | undefined {
    const { routes, threads, concurrency } = this.parts.group;
    for (const index of vacant) if (routes[FIRST_OWN_LANE + index].lane.occupied > 0) return index;
    let shared = 0;
    let withOwnWork = 0;
    for (const { lane } of routes) {
      if (lane.index < FIRST_OWN_LANE) shared += lane.occupied;
      else if (lane.occupied > 0) withOwnWork++;
    }
    // A blocked thread may have free cells, but the item that it waits for needs another thread.
    const wanted =
      shared === 0 ? 0 : Math.max(Math.ceil(shared / concurrency) + withOwnWork, this.parts.blockedThreads() + 1);
    return threads - vacant.length < Math.max(wanted, this.minThreads) ? vacant[0] : undefined;
  }

  maySpare(): boolean {
    return true;
  }

  restartDelayMs(thread: Thread, hadWork: boolean, cause: unknown): number {
    const { index } = thread;
    if (thread.ending === 'idle') return Infinity;
    if (!thread.loaded && (thread.ending ?? 'crash') === 'crash')
      return this.startFailed(index, cause, thread.startedAt);
    if (thread.ending !== undefined || hadWork) return 0;
    if (thread.attempts() > 0 || now() - thread.startedAt > SETTLED_LIFE_MS) this.idleDeaths[index] = 0;
    return Math.min(FIRST_RESTART_MS * 2 ** this.idleDeaths[index]++, LONGEST_RESTART_MS);
  }

  startFailed(index: number, cause: unknown, startedAt = now()): number {
    const { failures, startFailed } = this.parts;
    startFailed(index, cause, failures.add(index, startedAt, cause));
    return failures.retryDelayMs(index);
  }

  /** Until some thread has loaded, nothing shows that a failure may pass. */
  mayRestart(): boolean {
    return this.parts.hasLoaded();
  }
}

/** Starts, replaces and stops the threads of one group, as its scaling policy says. */
import { describeError, SkuaError } from '../../api/errors.js';
import type { WorkerExitEvent } from '../../api/pool-types.js';
import { Decoder } from '../../codec/index.js';
import type { Boot, ToCoordinator } from '../../codec/port-messages.js';
import { unpack } from '../../codec/port-payload.js';
import { now } from '../../platform/clock.js';
import type { Timers } from '../../platform/timers.js';
import { PARKED } from '../../protocol/sleep/parking.js';
import { afterTransition, transition, warn } from '../items/callbacks.js';
import type { GroupMemory } from './group-memory.js';
import type { ScalingPolicy } from './scaling.js';
import type { StartFailures } from './start-failures.js';
import { type Launch, Thread, type ThreadListener } from './thread.js';

/**
 * `terminate()` takes a few milliseconds, unless the thread is inside a native call. The wait is counted in turns of
 * the event loop, since a busy main thread would meet one long timer before the `exit` that is waiting for it.
 */
const STUCK_AFTER_LOOKS = 10;
const STUCK_LOOK_MS = 50;
/** How long a thread that should leave may take over loading, `teardown` and its own timers. */
const LEAVE_LIMIT_MS = 30_000;
/** A thread that is leaving goes on feeding the streams that it has returned, until none has been used for this long. */
const STREAM_PATIENCE_MS = 1000;
/** Once a thread of the group has loaded, a later one may take this long over it, or this many times the slowest load. */
const LOAD_LIMIT_MS = 60_000;
const LOAD_LIMIT_FACTOR = 10;
const LEAST_IDLE_LOOK_MS = 10;

type ExitReason = WorkerExitEvent['reason'];

export interface ThreadExit {
  exitCode: number;
  /** `undefined` if the thread ended as it was asked to. */
  cause: unknown;
  /** Whether it took attempts with it. */
  hadWork: boolean;
}

/** What the parts above do when something happens to a thread. */
export interface SupervisorListener {
  readonly resolveHandle: ThreadListener['resolveHandle'];
  readonly recordRead: ThreadListener['recordRead'];
  started(thread: Thread): void;
  loaded(thread: Thread, tasks: readonly string[]): void;
  /** Called for a message that is not about the thread itself, possibly in the middle of a transition. */
  received(thread: Thread, message: ToCoordinator): void;
  /** The thread has been told to end, or has said that it will. */
  stopping(thread: Thread, reason: ExitReason): void;
  /** Takes back the attempts of a thread that has exited, and says whether it had any. */
  reclaim(thread: Thread, cause: unknown): boolean;
  /** Takes back the attempts of a thread that is stuck. */
  evacuate(thread: Thread): void;
  /** The thread has left its worker, for good or because it is stuck. */
  vacated(thread: Thread, exit: ThreadExit): void;
  /** The pool no longer waits for the thread. `exit` is left out if it is stuck. */
  ended(thread: Thread, exit?: ThreadExit): void;
  /** A worker has waited out its backoff, and has been given a thread if one is wanted. */
  rested(): void;
}

export interface SupervisorParts {
  group: GroupMemory;
  timers: Timers;
  policy: ScalingPolicy;
  failures: StartFailures;
  launch: Launch;
  bootOf(area: number, index: number): Omit<Boot, 'port'>;
  /** The cause that is given for a thread that has exited without an error. */
  exitError(workerId: number, exitCode: number): unknown;
  listener: SupervisorListener;
}

export class Supervisor implements ThreadListener {
  /** Every thread that has not exited, stuck ones too. The array is replaced and never changed. */
  threads: Thread[] = [];
  /** Whether the ack loop should call `scale`. */
  canGrow = false;
  readonly resolveHandle: ThreadListener['resolveHandle'];
  readonly recordRead: ThreadListener['recordRead'];
  private readonly parts: SupervisorParts;
  /** By worker index, its thread, or `'resting'` while it waits out a backoff. */
  private readonly workers: (Thread | 'resting' | undefined)[];
  private vacant: number[] = [];
  private readonly areas: (Thread | undefined)[];
  private isShutDown = false;
  private watchesIdleness = false;
  private slowestLoadMs: number | undefined;

  constructor(parts: SupervisorParts) {
    this.parts = parts;
    this.resolveHandle = parts.listener.resolveHandle;
    this.recordRead = parts.listener.recordRead;
    this.workers = Array.from({ length: parts.group.threads }, () => undefined);
    this.areas = parts.group.memory.layout.areas.map(() => undefined);
    this.assign(0, undefined);
  }

  inArea(area: number): Thread {
    return this.areas[area] as Thread;
  }

  /** The indices of the workers that have a thread or are about to, without those that are down unless all are. */
  activeWorkers(): number[] {
    const active = this.workers.flatMap((entry, index) =>
      entry === 'resting' || (entry && entry.ending !== 'idle') ? index : [],
    );
    const up = active.filter((index) => !this.parts.failures.isDown(index));
    return up.length > 0 ? up : active;
  }

  allLoaded(): boolean {
    return this.workers.every((entry) => entry !== 'resting' && (entry?.loaded ?? true));
  }

  /** Whether some thread has loaded, or is loading for a worker that has not just failed to. */
  canServe(): boolean {
    return this.threads.some(({ stuck, index }) => !stuck && !this.parts.failures.has(index));
  }

  /** What keeps a worker down, if one that should have a thread is. */
  outage(): { cause: unknown } | undefined {
    const { failures } = this.parts;
    const index = this.workers.findIndex((entry, index) => entry !== undefined && failures.isDown(index));
    return index < 0 ? undefined : { cause: failures.causeOf(index) };
  }

  /** Starts a thread for a vacant worker. False if there is no room for one. Throws what `new Worker` throws. */
  start(index: number | undefined = this.vacant[0]): boolean {
    const { group, launch, bootOf, listener } = this.parts;
    // Stuck threads may hold every spare area.
    const area = this.areas.indexOf(undefined);
    if (index === undefined || this.workers[index] !== undefined || area < 0 || this.isShutDown) return false;
    group.slotTable.openArea(area, index);
    const thread = new Thread(group, bootOf(area, index), launch, this);
    this.areas[area] = thread;
    this.threads = [...this.threads, thread];
    this.assign(index, thread);
    this.limitLoading(thread);
    this.watchIdleness();
    listener.started(thread);
    return true;
  }

  /** `start`, with a failure left to the policy. */
  tryToStart(index: number | undefined = this.vacant[0]): boolean {
    try {
      return this.start(index);
    } catch (cause) {
      this.restartAfter(index, this.parts.policy.startFailed(index, cause));
      return false;
    }
  }

  /** Starts the threads that the policy wants. */
  scale(): void {
    if (this.isShutDown) return;
    const { policy } = this.parts;
    let index = policy.nextToStart(this.vacant);
    while (index !== undefined && this.tryToStart(index)) index = policy.nextToStart(this.vacant);
  }

  /** Has a thread finish what it is running, call `teardown`, and exit. */
  stop(thread: Thread, reason: ExitReason): void {
    if (thread.ending !== undefined) return;
    this.markEnding(thread, reason);
    const overstay = (): void => {
      // An idle thread may have claimed one more item just as it was told to stop.
      if (reason === 'idle' && this.parts.group.slotTable.openClaims(thread.area) > 0) {
        this.limitEnding(thread, LEAVE_LIMIT_MS, overstay);
        return;
      }
      warn(`Worker ${thread.workerId} had not stopped after ${LEAVE_LIMIT_MS} ms, and is being terminated`);
      this.terminate(thread, reason, undefined);
    };
    this.limitEnding(thread, LEAVE_LIMIT_MS, overstay);
  }

  terminate(thread: Thread, reason: ExitReason, cause: unknown): void {
    if (thread.terminating || thread.hasExited) return;
    thread.terminating = true;
    thread.cause ??= cause;
    this.markEnding(thread, reason);
    thread.worker.terminate();
    // `terminate` makes the thread keep the process alive, which a stuck one must not.
    thread.worker.unref();
    this.expectExit(thread, () => this.giveUpOn(thread));
  }

  /** Ends every thread, after its `teardown` or at once, and starts no more. */
  shutDown(gently: boolean): void {
    this.isShutDown = true;
    this.canGrow = false;
    for (const thread of this.threads) {
      if (gently) this.stop(thread, 'closed');
      else this.terminate(thread, 'closed', undefined);
    }
  }

  received(thread: Thread, message: ToCoordinator): void {
    const { listener } = this.parts;
    if (message.type === 'loaded') {
      thread.loaded = true;
      thread.lastActive.at = now();
      this.slowestLoadMs = Math.max(this.slowestLoadMs ?? 0, now() - thread.startedAt);
      this.parts.failures.clear(thread.index);
      if (thread.ending === undefined) this.parts.timers.cancel(thread.timer);
      afterTransition(() => listener.loaded(thread, message.tasks));
    } else if (message.type === 'loadFailed') {
      thread.cause = unpack(new Decoder(), message.error);
    } else if (message.type === 'leaving') {
      this.stop(thread, 'recycled');
      this.releaseAfterStreams(thread);
    } else if (message.type === 'teardownFailed') {
      const error = unpack(new Decoder(), message.error);
      warn(`teardown threw on worker ${thread.workerId}: ${describeError(error)}`, error);
    } else {
      listener.received(thread, message);
    }
  }

  hungUp(thread: Thread): void {
    if (!thread.loaded || thread.ending !== undefined) return;
    this.expectExit(thread, () => {
      const problem = `Worker ${thread.workerId} has died, and a pending native call keeps its thread from exiting`;
      this.terminate(thread, 'crash', new SkuaError('SKUA_WORKER_EXIT', problem));
    });
  }

  exited(thread: Thread, exitCode: number): void {
    const { timers, exitError, listener } = this.parts;
    const wasAsked = thread.ending !== undefined && thread.cause === undefined;
    const cause = thread.cause ?? exitError(thread.workerId, exitCode);
    this.cutOffStreams(thread);
    const hadWork = transition(() => {
      const reclaimed = listener.reclaim(thread, cause);
      timers.cancel(thread.timer);
      this.areas[thread.area] = undefined;
      this.threads = this.threads.filter((other) => other !== thread);
      return reclaimed;
    });
    const exit = { exitCode, cause: wasAsked ? undefined : cause, hadWork };
    if (!thread.stuck) this.vacate(thread, exit, cause);
    this.scale();
    listener.ended(thread, exit);
  }

  private cutOffStreams({ streams, workerId, ending = 'crash', cause }: Thread): void {
    if (streams.open === 0) return;
    const problem = `Worker ${workerId} ended (${ending}) before a stream that its task had returned`;
    streams.cutOff(new SkuaError('SKUA_WORKER_EXIT', problem, { cause }));
  }

  private vacate(thread: Thread, exit: ThreadExit, cause: unknown): void {
    const { policy, listener } = this.parts;
    this.assign(thread.index, undefined);
    if (!this.isShutDown) this.restartAfter(thread.index, policy.restartDelayMs(thread, exit.hadWork, cause));
    listener.vacated(thread, exit);
  }

  private assign(index: number, entry: Thread | 'resting' | undefined): void {
    this.workers[index] = entry;
    this.vacant = this.workers.flatMap((other, position) => (other === undefined ? position : []));
    this.canGrow = this.vacant.length > 0 && this.parts.policy.followsLanes && !this.isShutDown;
  }

  private restartAfter(index: number, ms: number): void {
    if (ms === 0) this.tryToStart(index);
    if (ms === 0 || ms === Infinity || this.isShutDown) return;
    this.assign(index, 'resting');
    this.parts.timers.after(ms, () => {
      this.assign(index, undefined);
      if (this.parts.policy.mayRestart?.() === false) this.restartAfter(index, ms);
      else this.scale();
      this.parts.listener.rested();
    });
  }

  private releaseAfterStreams(thread: Thread, usedSince = -Infinity): void {
    const { streams, hasExited } = thread;
    const time = now();
    if (hasExited || streams.open === 0 || !streams.usedSince(usedSince)) thread.release();
    else this.parts.timers.after(STREAM_PATIENCE_MS, () => this.releaseAfterStreams(thread, time));
  }

  private limitLoading(thread: Thread): void {
    if (this.slowestLoadMs === undefined || !this.parts.policy.followsLanes) return;
    const limitMs = Math.max(LOAD_LIMIT_MS, Math.ceil(LOAD_LIMIT_FACTOR * this.slowestLoadMs));
    this.limitEnding(thread, limitMs, () => {
      const problem = `Worker ${thread.workerId} was still loading after ${limitMs} ms`;
      this.terminate(thread, 'crash', new SkuaError('SKUA_TIMEOUT', problem));
    });
  }

  private markEnding(thread: Thread, reason: ExitReason): void {
    thread.ending = reason;
    this.parts.group.slotTable.retire(thread.area);
    this.parts.listener.stopping(thread, reason);
  }

  private expectExit(thread: Thread, otherwise: () => void): void {
    let looks = 0;
    const look = (): void =>
      looks++ < STUCK_AFTER_LOOKS ? this.limitEnding(thread, STUCK_LOOK_MS, look) : otherwise();
    look();
  }

  private limitEnding(thread: Thread, ms: number, then: () => void): void {
    this.parts.timers.cancel(thread.timer);
    thread.timer = this.parts.timers.after(ms, then);
  }

  /** The thread will run no more JavaScript, so its items and its worker need not wait for its `exit`. */
  private giveUpOn(thread: Thread): void {
    const { listener } = this.parts;
    if (thread.hasExited) return;
    thread.stuck = true;
    this.cutOffStreams(thread);
    transition(() => listener.evacuate(thread));
    this.vacate(thread, { exitCode: 1, cause: thread.cause, hadWork: true }, thread.cause);
    this.scale();
    listener.ended(thread);
  }

  private staying(): Thread[] {
    return this.threads.filter((thread) => thread.ending === undefined);
  }

  /** Looks only while there are threads to spare, so that a pool at its least size uses no CPU. */
  private watchIdleness(): void {
    const { timers, policy } = this.parts;
    if (this.watchesIdleness || this.staying().length <= policy.minThreads) return;
    this.watchesIdleness = true;
    timers.after(Math.max(policy.idleTimeoutMs / 4, LEAST_IDLE_LOOK_MS), () => {
      this.watchesIdleness = false;
      this.stopIdleThreads();
      this.watchIdleness();
    });
  }

  private stopIdleThreads(): void {
    const { policy, group } = this.parts;
    const { slotTable } = group;
    const time = now();
    const staying = this.staying();
    let spare = staying.length - policy.minThreads;
    for (const thread of staying.reverse()) {
      const parked = thread.loaded && slotTable.parking.stateOf(thread.area) === PARKED;
      const isNeeded = slotTable.openClaims(thread.area) > 0 || thread.streams.open > 0;
      if (!parked || isNeeded || thread.attempts() !== thread.lastActive.attempts) {
        thread.lastActive = { at: time, attempts: thread.attempts() };
      } else if (spare > 0 && time - thread.lastActive.at >= policy.idleTimeoutMs && policy.maySpare(thread.index)) {
        spare--;
        this.stop(thread, 'idle');
      }
    }
  }
}

import { describeError, SkuaError } from '../../api/errors.js';
import type { WorkerExitEvent } from '../../api/pool-types.js';
import { Decoder, SHAPE_TABLE_BYTES } from '../../codec/index.js';
import type { ToCoordinator } from '../../codec/port-messages.js';
import { unpack } from '../../codec/port-payload.js';
import { now } from '../../platform/clock.js';
import { FIRST_OWN_LANE } from '../../protocol/memory/layout.js';
import { PARKED } from '../../protocol/sleep/parking.js';
import type { Coordinator } from '../coordinator.js';
import type { Group } from '../dispatch/dispatcher.js';
import { shielded, warn } from '../items/callbacks.js';
import { Thread, type ThreadListener } from './thread.js';

/**
 * `terminate()` takes a few milliseconds, unless the thread is inside a native call. The wait is counted in turns of
 * the event loop, since a busy main thread would meet one long timer before the `exit` that is waiting for it.
 */
const STUCK_AFTER_LOOKS = 10;
const STUCK_LOOK_MS = 50;
/** How long a thread that should leave may take over loading, `teardown` and its own timers. */
const LEAVE_LIMIT_MS = 30_000;
const FIRST_RESPAWN_MS = 10;
const LONGEST_RESPAWN_MS = 5000;
/** A thread that has lived this long was no part of a crash loop. */
const SETTLED_LIFE_MS = 10_000;
const REPLACEMENT_LOAD_TRIES = 3;

/** A worker's index: the threads that fill it come and go. */
class Post {
  thread: Thread | undefined;
  /** Whether it is waiting out a backoff before its next thread. */
  resting = false;
  everLoaded = false;
  idleDeaths = 0;
  loadFailures = 0;
}

/** Starts, replaces and stops one group's threads. */
export class Crew implements ThreadListener {
  /** Every thread that has not exited, stuck ones too. */
  threads: Thread[] = [];
  /** Whether some post has no thread, and gets one only on demand. */
  canGrow = false;
  private readonly coordinator: Coordinator;
  private readonly group: Group;
  private readonly posts: Post[];
  private readonly areas: (Thread | undefined)[];
  private disbanded = false;

  constructor(coordinator: Coordinator, group: Group) {
    this.coordinator = coordinator;
    this.group = group;
    this.posts = Array.from({ length: group.settings.threads }, () => new Post());
    this.areas = group.memory.layout.areas.map(() => undefined);
  }

  inArea(area: number): Thread {
    return this.areas[area] as Thread;
  }

  /** The indices that have a thread, or are about to have one again. */
  filledPosts(): number[] {
    return this.posts.flatMap(({ thread, resting }, index) =>
      (thread && thread.ending !== 'idle') || resting ? index : [],
    );
  }

  allLoaded(): boolean {
    return this.posts.every(({ thread, resting }) => !resting && (thread?.loaded ?? true));
  }

  /** Throws what `new Worker` throws. */
  start(): void {
    if (this.coordinator.settings.extension.steered) return;
    for (let index = 0; index < this.group.settings.minThreads; index++) this.spawn(index);
    this.canGrow = this.group.settings.minThreads < this.posts.length;
    if (this.canGrow) this.watchIdleness();
  }

  /** Starts threads for the work that those there are cannot take, and `extra` more. */
  grow(extra = 0): void {
    const { routes, settings } = this.group;
    let shared = 0;
    for (let lane = 0; lane < FIRST_OWN_LANE; lane++) shared += routes[lane].lane.occupied;
    const hasOwnWork = (index: number): boolean => routes[FIRST_OWN_LANE + index].lane.occupied > 0;
    let wanted = Math.ceil(shared / settings.concurrency) + extra;
    let filled = 0;
    for (const [index, { thread, resting }] of this.posts.entries()) {
      if (thread || resting) filled++;
      else if (hasOwnWork(index) && this.fill(index)) filled++;
      if (shared > 0 && hasOwnWork(index)) wanted++;
    }
    wanted = Math.max(wanted, settings.minThreads, extra > 0 ? filled + extra : 0);
    for (let index = 0; index < this.posts.length && filled < wanted; index++) if (this.fill(index)) filled++;
    this.canGrow = filled < this.posts.length;
  }

  terminate(thread: Thread, reason: WorkerExitEvent['reason'], cause: unknown): void {
    if (thread.terminating) return;
    thread.terminating = true;
    thread.ending = reason;
    thread.cause ??= cause;
    this.group.slotTable.retire(thread.area);
    thread.worker.terminate();
    // `terminate` makes the thread keep the process alive, which a stuck one must not.
    thread.worker.unref();
    this.expectExit(thread, () => this.giveUpOn(thread));
  }

  /** Ends every thread, after its `teardown` or at once, and starts no more. */
  disband(gently: boolean): void {
    this.disbanded = true;
    this.canGrow = false;
    for (const thread of this.threads) {
      if (gently) this.retire(thread, 'closed');
      else this.terminate(thread, 'closed', undefined);
    }
  }

  received(thread: Thread, message: ToCoordinator): void {
    const { coordinator } = this;
    if (message.type === 'loaded') {
      thread.loaded = true;
      thread.lastActive.at = now();
      Object.assign(this.posts[thread.index], { everLoaded: true, loadFailures: 0 });
      shielded('onWorkerReady', () => coordinator.settings.extension.onWorkerReady?.(thread.worker, thread.workerId));
      coordinator.lifecycle.threadLoaded(message.tasks);
    } else if (message.type === 'loadFailed') {
      thread.cause = unpack(new Decoder(), message.error);
    } else if (message.type === 'leaving') {
      this.retire(thread, 'recycled');
    } else if (message.type === 'teardownFailed') {
      const error = unpack(new Decoder(), message.error);
      warn(`teardown threw on worker ${thread.workerId}: ${describeError(error)}`, error);
    } else if (message.type === 'progress') {
      coordinator.progress.deliver(message.itemId, message.attempt, message.payload);
    } else {
      this.group.relay.received(thread, message);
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
    const { coordinator, group } = this;
    const reason = thread.ending ?? 'crash';
    const gentle = thread.ending !== undefined && thread.cause === undefined;
    const cause =
      thread.cause ?? new SkuaError('SKUA_WORKER_EXIT', `Worker ${thread.workerId} exited with code ${exitCode}`);
    group.relay.reclaim(thread.area);
    const hadWork = group.watchdog.reclaim(thread, cause);
    // Only now, since a listener in there may have terminated this thread again.
    coordinator.timers.cancel(thread.timer);
    coordinator.counts.stolenByExited += thread.stolen();
    this.areas[thread.area] = undefined;
    this.threads = this.threads.filter((other) => other !== thread);
    if (!thread.stuck) this.vacate(thread, hadWork, cause);
    if (this.replacesThreads()) this.grow();
    const { workerId, threadId } = thread;
    const event = {
      workerId,
      threadId,
      group: group.settings.name,
      exitCode,
      reason,
      cause: gentle ? undefined : cause,
    };
    coordinator.emit('workerExit', event);
    coordinator.lifecycle.check();
    coordinator.pump.kick();
  }

  /** False if stuck threads hold every spare area. */
  spawn(index: number): boolean {
    const { coordinator, group } = this;
    const { settings, doorbell, tasks, inputs } = coordinator;
    const area = this.areas.indexOf(undefined);
    if (area < 0) return false;
    group.slotTable.openArea(area, index);
    const boot = {
      module: settings.module,
      dynamicTasks: settings.extension.dynamicTasks === true,
      steered: settings.extension.steered === true,
      layout: group.memory.layout,
      words: group.memory.words.buffer as SharedArrayBuffer,
      bytes: group.bytes.buffer as SharedArrayBuffer,
      doorbell: doorbell.words.buffer as SharedArrayBuffer,
      taskNames: tasks.nameTable,
      inputShapes: inputs.shapeTable,
      resultShapes: new SharedArrayBuffer(SHAPE_TABLE_BYTES),
      area,
      index,
      workerId: group.settings.firstWorkerId + index,
      group: group.settings.name,
      cores: settings.cores,
      recycleAfterTasks: settings.recycleAfterTasks,
      recycleHeapBytes: settings.recycleHeapBytes,
    };
    const thread = new Thread(group, boot, this);
    this.areas[area] = thread;
    this.posts[index].thread = thread;
    this.threads = [...this.threads, thread];
    shielded('onWorker', () => settings.extension.onWorker?.(thread.worker, thread.workerId));
    return true;
  }

  /** False if the post is taken, or stuck threads hold every spare area. */
  private fill(index: number): boolean {
    const post = this.posts[index];
    if (post.thread || post.resting || !this.replacesThreads()) return false;
    try {
      return this.spawn(index);
    } catch (error) {
      this.loadFailed(index, error);
      return true;
    }
  }

  private replacesThreads(): boolean {
    return !this.disbanded && !this.coordinator.settings.extension.steered;
  }

  private vacate(thread: Thread, hadWork: boolean, cause: unknown): void {
    const post = this.posts[thread.index];
    post.thread = undefined;
    if (!this.replacesThreads() || thread.ending === 'idle') return;
    if (!thread.loaded && !thread.terminating) {
      this.loadFailed(thread.index, cause);
    } else if (thread.ending === undefined && !hadWork) {
      if (thread.attempts() > 0 || now() - thread.startedAt > SETTLED_LIFE_MS) post.idleDeaths = 0;
      this.rest(thread.index, FIRST_RESPAWN_MS * 2 ** post.idleDeaths++);
    } else {
      this.fill(thread.index);
    }
  }

  private loadFailed(index: number, cause: unknown): void {
    const post = this.posts[index];
    if (post.everLoaded && ++post.loadFailures < REPLACEMENT_LOAD_TRIES) {
      this.rest(index, FIRST_RESPAWN_MS * 10 ** post.loadFailures);
    } else {
      this.coordinator.lifecycle.loadFailed(cause);
    }
  }

  private rest(index: number, ms: number): void {
    const post = this.posts[index];
    post.resting = true;
    this.coordinator.timers.after(Math.min(ms, LONGEST_RESPAWN_MS), () => {
      post.resting = false;
      this.fill(index);
    });
  }

  retire(thread: Thread, reason: WorkerExitEvent['reason']): void {
    if (thread.ending !== undefined) return;
    thread.ending = reason;
    this.group.slotTable.retire(thread.area);
    const overstay = (): void => {
      // An idle thread may have claimed one more item just as it was retired.
      if (reason === 'idle' && this.group.slotTable.openClaims(thread.area) > 0) {
        this.limitEnding(thread, LEAVE_LIMIT_MS, overstay);
        return;
      }
      warn(`Worker ${thread.workerId} had not stopped after ${LEAVE_LIMIT_MS} ms, and is being terminated`);
      this.terminate(thread, reason, undefined);
    };
    this.limitEnding(thread, LEAVE_LIMIT_MS, overstay);
  }

  private expectExit(thread: Thread, otherwise: () => void): void {
    let looks = 0;
    const look = (): void =>
      looks++ < STUCK_AFTER_LOOKS ? this.limitEnding(thread, STUCK_LOOK_MS, look) : otherwise();
    look();
  }

  private limitEnding(thread: Thread, ms: number, then: () => void): void {
    this.coordinator.timers.cancel(thread.timer);
    thread.timer = this.coordinator.timers.after(ms, then);
  }

  /** The thread will run no more JavaScript, so its items and its post need not wait for its `exit`. */
  private giveUpOn(thread: Thread): void {
    thread.stuck = true;
    this.posts[thread.index].thread = undefined;
    this.group.watchdog.evacuate(thread);
    this.group.relay.evict(thread.area);
    if (!this.fill(thread.index) && this.replacesThreads()) this.canGrow = true;
    this.coordinator.lifecycle.check();
  }

  private watchIdleness(): void {
    const { settings, timers } = this.coordinator;
    const { slotTable } = this.group;
    const time = now();
    let staying = this.threads.filter((thread) => thread.ending === undefined).length;
    for (const thread of this.threads.toReversed()) {
      const parked = thread.loaded && slotTable.parking.stateOf(thread.area) === PARKED;
      if (!parked || slotTable.openClaims(thread.area) > 0 || thread.attempts() !== thread.lastActive.attempts) {
        thread.lastActive = { at: time, attempts: thread.attempts() };
      } else if (thread.ending === undefined && time - thread.lastActive.at >= settings.idleTimeoutMs) {
        if (staying-- > this.group.settings.minThreads) this.retire(thread, 'idle');
      }
    }
    timers.after(Math.max(settings.idleTimeoutMs / 4, 10), () => this.watchIdleness());
  }
}

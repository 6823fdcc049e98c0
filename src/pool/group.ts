/** Wires together the parts that serve one group of workers: its memory, threads, dispatch and watchdog. */
import { describeError, SkuaError } from '../api/errors.js';
import { SHAPE_TABLE_BYTES } from '../codec/index.js';
import type { Boot, StickyCall } from '../codec/port-messages.js';
import { startThread } from '../platform/threads.js';
import type { Timers } from '../platform/timers.js';
import type { Doorbell } from '../protocol/sleep/doorbell.js';
import { Affinity } from './admission/affinity.js';
import type { Host } from './calls/host.js';
import { routeRecord } from './calls/records.js';
import { Acks } from './dispatch/acks.js';
import { Dispatcher } from './dispatch/dispatcher.js';
import { Fences } from './dispatch/fences.js';
import { PortInputs } from './dispatch/port-inputs.js';
import { warn } from './items/callbacks.js';
import type { HandleTable } from './items/handle-table.js';
import type { Inputs } from './items/inputs.js';
import type { ItemStates } from './items/item-states.js';
import type { Observers } from './items/observers.js';
import type { Progress } from './items/progress.js';
import { type Emit, loadFailed } from './items/status.js';
import type { TaskTable } from './items/task-table.js';
import type { Redelivery } from './recovery/redelivery.js';
import { rejectUnserved } from './recovery/unserved.js';
import { Watchdog } from './recovery/watchdog.js';
import type { GroupSettings, Settings } from './settings.js';
import { ExitLog } from './threads/exits.js';
import { ForkRelay } from './threads/fork-relay.js';
import { GroupMemory } from './threads/group-memory.js';
import { LaneScaling } from './threads/scaling.js';
import { StartFailures } from './threads/start-failures.js';
import { Supervisor, type SupervisorListener } from './threads/supervisor.js';

/** What all the groups of a pool have in common. */
export interface PoolParts {
  settings: Settings;
  doorbell: Doorbell;
  timers: Timers;
  items: ItemStates;
  tasks: TaskTable;
  inputs: Inputs;
  handles: HandleTable;
  observers: Observers;
  progress: Progress;
  host: Host;
  redelivery: Redelivery;
  emit: Emit;
  wakeAckLoop(): void;
  stickyCallsFor(workerId: number): StickyCall[];
  threadLoaded(tasks: readonly string[]): void;
  /** Runs a step once some thread of the pool has loaded, or at once if one has. */
  whenLoaded(step: () => void): void;
  threadEnded(): void;
  loadFailed(cause: unknown): void;
}

function exitError(workerId: number, exitCode: number): SkuaError {
  return new SkuaError('SKUA_WORKER_EXIT', `Worker ${workerId} exited with code ${exitCode}`);
}

export class Group {
  readonly name: string | undefined;
  readonly firstWorkerId: number;
  readonly shared: GroupMemory;
  readonly supervisor: Supervisor;
  readonly relay: ForkRelay;
  readonly fences: Fences;
  readonly dispatcher: Dispatcher;
  readonly portInputs: PortInputs;
  readonly watchdog: Watchdog;
  readonly affinity: Affinity;
  /** What threads that have exited had stolen. */
  stolenByExited = 0;
  readonly exits = new ExitLog();
  private readonly failures = new StartFailures();

  constructor(index: number, own: GroupSettings, pool: PoolParts) {
    const { settings, timers, items, inputs, observers, redelivery, wakeAckLoop } = pool;
    const { graceMs, extension } = settings;
    const group = new GroupMemory(index, own, {
      accept: (item, ack, area) => acks.accept(item, ack, area),
      drop: (item, ack, area) => acks.drop(item, ack, area),
      fetch: (item, slot, area) => acks.fetch(item, slot, area),
    });
    const { failures } = this;
    const scaling = new LaneScaling({
      ...{ group, failures, minThreads: own.minThreads, idleTimeoutMs: settings.idleTimeoutMs },
      hasLoaded: () => pool.tasks.known !== undefined,
      blockedThreads: () => pool.host.countBlocked(this.supervisor.threads),
      startFailed: (worker, cause, isNews) => this.startFailed(worker, cause, isNews, pool),
    });
    const supervisor = new Supervisor({
      failures,
      group,
      timers,
      policy: extension.scaling ?? scaling,
      launch: (script, boot) => (extension.startThread ?? startThread)(script, own.workerOptions, boot),
      bootOf: (area, worker) => this.bootOf(area, worker, pool),
      exitError: extension.exitError ?? exitError,
      listener: this.listenerOf(pool),
    });
    const fences = new Fences({ group, supervisor, items, observers, timers, graceMs });
    const dispatcher = new Dispatcher({ group, fences, items, inputs, timers, wakeAckLoop });
    const portInputs = new PortInputs(inputs, dispatcher);
    const acks: Acks = new Acks({
      ...{ items, observers, supervisor, dispatcher, fences, portInputs, wakeAckLoop },
      threw: (item, cause) => redelivery.attemptFailed(item, { reason: 'error', cause }, 'charged'),
    });
    this.name = own.name;
    this.firstWorkerId = own.firstWorkerId;
    this.shared = group;
    this.supervisor = supervisor;
    this.relay = new ForkRelay({ offers: group.offers, supervisor, timers, graceMsOf: (id) => fences.graceMsOf(id) });
    this.fences = fences;
    this.dispatcher = dispatcher;
    this.portInputs = portInputs;
    this.watchdog = new Watchdog({
      group,
      supervisor,
      dispatcher,
      fences,
      items,
      redelivery,
      timers,
      graceMs,
      wakeAckLoop,
      orphaned: (ticket) => this.relay.stopAfterGrace(ticket),
    });
    this.affinity = new Affinity(dispatcher);
  }

  private bootOf(area: number, index: number, pool: PoolParts): Omit<Boot, 'port'> {
    const { settings, doorbell, tasks, inputs } = pool;
    const { memory, bytes } = this.shared;
    return {
      module: settings.module,
      dynamicTasks: settings.extension.dynamicTasks === true,
      ownLaneFirst: settings.extension.ownLaneFirst === true,
      unpooledBuffers: settings.extension.unpooledBuffers === true,
      layout: memory.layout,
      words: memory.words.buffer as SharedArrayBuffer,
      bytes: bytes.buffer as SharedArrayBuffer,
      doorbell: doorbell.words.buffer as SharedArrayBuffer,
      taskNames: tasks.nameTable,
      inputShapes: inputs.shapeTable,
      resultShapes: new SharedArrayBuffer(SHAPE_TABLE_BYTES),
      area,
      channel: this.shared.channelOf(area),
      concurrency: this.shared.concurrency,
      index,
      workerId: this.firstWorkerId + index,
      group: this.name,
      cores: settings.cores,
      nice: settings.groups.find(({ name }) => name === this.name)?.nice ?? 0,
      recycleAfterTasks: settings.recycleAfterTasks,
      recycleHeapBytes: settings.recycleHeapBytes,
      errorClasses: settings.errorClasses.map(({ name }) => name),
      sticky: pool.stickyCallsFor(this.firstWorkerId + index),
      handles: pool.handles.announcements(),
    };
  }

  private startFailed(index: number, cause: unknown, isNews: boolean, pool: PoolParts): void {
    const problem = `Worker ${this.firstWorkerId + index} did not start, and will be tried again`;
    // If no thread ever loads, the pool's own failure says it all.
    if (isNews) pool.whenLoaded(() => warn(`${problem}: ${describeError(cause)}`, cause));
    if (pool.tasks.known === undefined) pool.loadFailed(cause);
    if (!this.failures.isDown(index)) return;
    const error = loadFailed(pool.settings.module, cause);
    rejectUnserved(this.dispatcher, pool.items, index, !this.supervisor.canServe(), error);
  }

  private listenerOf(pool: PoolParts): SupervisorListener {
    const { extension } = pool.settings;
    return {
      started: (thread) => {
        for (const { decoder } of [thread, thread.channel]) {
          decoder.withErrorClasses((index) => pool.settings.errorClasses[index].prototype);
        }
        extension.onWorker?.(thread.worker, thread.workerId);
      },
      resolveHandle: pool.handles.bufferOf,
      loaded: ({ worker, workerId }, tasks) => {
        extension.onWorkerReady?.(worker, workerId);
        pool.threadLoaded(tasks);
      },
      received: (thread, message) => {
        if (message.type === 'progress') pool.progress.deliver(message.itemId, message.attempt, message.payload);
        else this.relay.received(thread, message);
      },
      recordRead: (thread, header, value, size) =>
        routeRecord(pool.host, thread, this.shared.slotTable.itemIn(header.slot), header, value, size),
      stopping: ({ worker }, reason) => extension.onWorkerStopping?.(worker, reason),
      reclaim: (thread, cause) => {
        this.stolenByExited += thread.stolen();
        pool.host.forget(thread);
        return this.watchdog.reclaim(thread, cause);
      },
      evacuate: (thread) => this.watchdog.evacuate(thread),
      vacated: ({ worker, workerId, cause, ending = 'crash' }, exit) => {
        this.exits.add(workerId, ending, exit.cause);
        extension.onWorkerExit?.(worker, { ...exit, uncaught: cause !== undefined });
      },
      ended: ({ workerId, threadId, loaded, cause, ending: reason = 'crash' }, exit) => {
        const event = exit && {
          workerId,
          threadId,
          group: this.name,
          exitCode: exit.exitCode,
          reason,
          cause: exit.cause,
        };
        const isHeard = (event && pool.emit('workerExit', event)) || extension.onWorkerExit !== undefined;
        const crash = reason === 'killed' || reason === 'terminated' ? undefined : (exit?.cause ?? cause);
        if (crash !== undefined && loaded && !isHeard) this.exits.warnOfCrash(crash);
        pool.threadEnded();
      },
      rested: pool.threadEnded,
    };
  }
}

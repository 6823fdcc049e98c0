/** Wires together the main thread's side of a pool. Each part gets what it needs from here, and none sees the whole. */
import { Timers } from '../platform/timers.js';
import { Doorbell } from '../protocol/sleep/doorbell.js';
import { Admission } from './admission/admission.js';
import { Backpressure } from './admission/backpressure.js';
import { Broadcasts } from './admission/broadcasts.js';
import { Keys } from './admission/keys.js';
import { Host } from './calls/host.js';
import { AckLoop } from './dispatch/ack-loop.js';
import type { Dispatcher } from './dispatch/dispatcher.js';
import { Group, type PoolParts } from './group.js';
import { HandleTable } from './items/handle-table.js';
import { Inputs } from './items/inputs.js';
import type { Item } from './items/item.js';
import { ItemStates } from './items/item-states.js';
import { Observers } from './items/observers.js';
import { Progress } from './items/progress.js';
import { type Emit, PoolStatus } from './items/status.js';
import { TaskTable } from './items/task-table.js';
import { Iterations } from './iterations.js';
import { Lifecycle } from './lifecycle.js';
import type { LoopParts, ParallelLoop } from './parallel/loop.js';
import { maintainBatches } from './parallel/maintenance.js';
import { DeadLetterList } from './recovery/dead-letters.js';
import { Redelivery } from './recovery/redelivery.js';
import { RetryQueue } from './recovery/retry-queue.js';
import type { Settings } from './settings.js';
import { warnOfStaleNames, watchStaleness } from './staleness.js';

/** The parts that the pool's public methods and its extension call. */
export interface Coordinator {
  readonly settings: Settings;
  readonly status: PoolStatus;
  readonly items: ItemStates;
  readonly tasks: TaskTable;
  readonly inputs: Inputs;
  readonly handles: HandleTable;
  readonly observers: Observers;
  readonly groups: readonly Group[];
  readonly redelivery: Redelivery;
  readonly deadLetters: DeadLetterList;
  readonly backpressure: Backpressure;
  readonly admission: Admission;
  readonly keys: Keys;
  readonly broadcasts: Broadcasts;
  readonly iterations: Iterations;
  readonly loops: LoopParts;
  readonly lifecycle: Lifecycle;
}

/** Makes the parts. No thread starts before `lifecycle.start()`. */
export function createCoordinator(settings: Settings, emit: Emit): Coordinator {
  const { policy, context, cores } = settings;
  const doorbell = new Doorbell(new Int32Array(new SharedArrayBuffer(128)));
  const timers = new Timers();
  const status = new PoolStatus();
  const handles = new HandleTable(timers, (message) => {
    for (const { supervisor } of groups) for (const thread of supervisor.threads) thread.post(message);
  });
  const items = new ItemStates(timers, handles);
  const tasks = new TaskTable(settings.extension.dynamicTasks === true);
  const inputs = new Inputs(handles);
  const observers = new Observers();
  const progress = new Progress();
  const host = new Host(settings.host, timers);
  const running = new Set<ParallelLoop>();
  const onceLoaded: (() => void)[] = [];

  const dispatcherOf = (item: Item): Dispatcher => groups[item.route.group].dispatcher;
  const deadLetters = new DeadLetterList(inputs, settings.maxDeadLetters, emit);
  const retries = new RetryQueue({ limits: settings.retryBudget, items, status, timers, dispatcherOf });
  const redelivery = new Redelivery({ items, status, retries, deadLetters, dispatcherOf, emit });

  const poolParts: PoolParts = {
    ...{ settings, doorbell, timers, items, tasks, inputs, handles, observers, progress, host, redelivery, emit },
    wakeAckLoop: () => ackLoop.wake(),
    stickyCallsFor: (workerId) => broadcasts.callsFor(workerId),
    threadLoaded(names) {
      if (tasks.known === undefined) {
        tasks.learn(names);
        if (!settings.extension.dynamicTasks) warnOfStaleNames(settings.staleAfterMs, tasks);
        for (const step of onceLoaded.splice(0)) step();
      }
      lifecycle.check();
    },
    whenLoaded: (step) => (tasks.known === undefined ? onceLoaded.push(step) : step()),
    threadEnded() {
      lifecycle.check();
      ackLoop.wake();
    },
    loadFailed: (cause) => lifecycle.loadFailed(cause),
  };
  const groups: Group[] = settings.groups.map((group, index) => new Group(index, group, poolParts));
  const dispatchers = groups.map((group) => group.dispatcher);
  const backpressure = new Backpressure({ limits: settings, items, dispatchers, emit });

  const ackLoop: AckLoop = new AckLoop({
    ...{ groups, items, doorbell, cores },
    listener: {
      collected() {
        if (backpressure.pressured) backpressure.relieve();
        if (items.unsettled === 0) lifecycle.check();
      },
      isAwaited: () => lifecycle.isAwaited() || iterations.leaving > 0,
      hasBatches: () => running.size > 0,
      maintainBatches() {
        for (const { dispatcher, supervisor } of groups) maintainBatches(dispatcher, supervisor.threads);
      },
    },
  });
  const admission = new Admission({
    ...{ policy, context, groups, status, items, tasks, inputs },
    ...{ observers, progress, backpressure, host, ackLoop, timers },
  });
  const keys = new Keys({ limits: settings, admission, progress, timers });
  const broadcasts: Broadcasts = new Broadcasts({ groups, admission, backpressure, inputs });
  const iterations: Iterations = new Iterations({
    admission,
    backpressure,
    status,
    timers,
    wakeAckLoop: () => ackLoop.wake(),
  });
  const loops: LoopParts = {
    ...{ policy, status, items, inputs, observers, admission, keys, backpressure, redelivery, timers, running },
    loopEnded: () => lifecycle.check(),
  };
  const lifecycle: Lifecycle = new Lifecycle({
    settings,
    status,
    items,
    groups,
    running,
    backpressure,
    keys,
    iterations,
    host,
    ackLoop,
    timers,
  });
  watchStaleness(settings.staleAfterMs, tasks, timers, emit);

  return {
    ...{ settings, status, items, tasks, inputs, handles, observers, groups, redelivery, deadLetters },
    ...{ backpressure, admission, keys, broadcasts, iterations, loops, lifecycle },
  };
}

import type { PoolStats, TaskStats, WorkerStats } from '../api/pool-types.js';
import { now } from '../platform/clock.js';
import { RUNNING } from '../protocol/sleep/parking.js';
import type { Coordinator } from './coordinator.js';
import type { Group } from './dispatch/dispatcher.js';
import type { Thread } from './threads/thread.js';

/** An attempt that has been acked counts until its ack is read, as far as the worker has cells. */
function runningOn({ slotTable, settings }: Group, thread: Thread): number {
  return Math.min(slotTable.openClaims(thread.area), settings.concurrency);
}

function stateOf(group: Group, thread: Thread): WorkerStats['state'] {
  if (thread.stuck) return 'stuck';
  if (thread.ending !== undefined) return 'stopping';
  const { slotTable } = group;
  // A worker that has claimed has loaded, even if its word of that is still on its way.
  if (runningOn(group, thread) > 0) return 'busy';
  if (!thread.loaded) return 'starting';
  const hasOtherWork = group.watchdog.fencedCells() > 0 || group.offers.anyListed();
  return hasOtherWork && slotTable.parking.stateOf(thread.area) === RUNNING ? 'busy' : 'idle';
}

export function queuedIn({ groups, unsettled }: Coordinator): number {
  let queued = unsettled;
  for (const group of groups) for (const thread of group.crew.threads) queued -= runningOn(group, thread);
  return Math.max(0, queued);
}

export function statsOf({ groups, tasks, counts, unsettled }: Coordinator): PoolStats {
  const time = now();
  const workers = groups.flatMap((group) =>
    group.crew.threads.map(
      (thread): WorkerStats => ({
        workerId: thread.workerId,
        threadId: thread.threadId,
        group: group.settings.name,
        state: stateOf(group, thread),
        running: runningOn(group, thread),
        completed: thread.attempts(),
        stolen: thread.stolen(),
        busyMs: thread.gauges.busyMs(now()),
      }),
    ),
  );
  const records = [...tasks.records.values()];
  const sum = <Entry>(entries: Entry[], count: (entry: Entry) => number): number =>
    entries.reduce((total, entry) => total + count(entry), 0);
  const running = Math.min(
    unsettled,
    sum(workers, (worker) => worker.running),
  );
  const { stolenByExited, ...counters } = counts;
  return {
    queued: unsettled - running,
    running,
    completed: sum(records, (record) => record.completed),
    failed: sum([...records, ...tasks.strays], (record) => record.failed),
    ...counters,
    stolen: stolenByExited + sum(workers, (worker) => worker.stolen),
    workers: workers.sort((a, b) => a.workerId - b.workerId),
    tasks: Object.fromEntries(
      records.map(({ name, completed, failed, lastSuccessAt }): [string, TaskStats] => [
        name,
        { completed, failed, stalenessMs: time - lastSuccessAt },
      ]),
    ),
  };
}

/** Takes the snapshot that `pool.stats()` returns. */
import type { PoolStats, TaskStats, WorkerStats } from '../api/pool-types.js';
import { now } from '../platform/clock.js';
import { NO_OWNER } from '../protocol/memory/slot.js';
import { RUNNING } from '../protocol/sleep/parking.js';
import type { Coordinator } from './coordinator.js';
import type { Group } from './group.js';
import type { TaskRecord } from './items/task-table.js';
import type { Thread } from './threads/thread.js';

/** An attempt that has been acked counts until its ack is read, up to the worker's concurrency. */
function runningOn({ shared }: Group, thread: Thread): number {
  return Math.min(shared.slotTable.openClaims(thread.area), shared.concurrency);
}

function stateOf(group: Group, thread: Thread): WorkerStats['state'] {
  if (thread.stuck) return 'stuck';
  if (thread.ending !== undefined) return 'stopping';
  const { slotTable, offers } = group.shared;
  // A worker that has claimed has loaded, even if its message about that is still on its way.
  if (runningOn(group, thread) > 0) return 'busy';
  if (!thread.loaded) return 'starting';
  const hasOtherWork = group.fences.cellsHeld() > 0 || offers.anyListed();
  return hasOtherWork && slotTable.parking.stateOf(thread.area) === RUNNING ? 'busy' : 'idle';
}

export function queuedIn({ groups, items }: Coordinator): number {
  let queued = items.unsettled;
  for (const group of groups) for (const thread of group.supervisor.threads) queued -= runningOn(group, thread);
  return Math.max(0, queued);
}

/** Each task's unsettled items, less those that have been claimed. The slots are read only when the totals leave it open. */
function queuedByTask(groups: readonly Group[], records: TaskRecord[], running: number): Map<TaskRecord, number> {
  const busy = records.filter((record) => record.unsettled > 0);
  if (busy.length === 1) return new Map([[busy[0], Math.max(0, busy[0].unsettled - running)]]);
  const queued = new Map(busy.map((record) => [record, record.unsettled]));
  for (const { shared } of running > 0 ? groups : []) {
    for (const { task, slot } of shared.slotTable.currentItems()) {
      if (shared.slotTable.claimantOf(slot) !== NO_OWNER) queued.set(task, (queued.get(task) ?? 1) - 1);
    }
  }
  return queued;
}

export function statsOf({ groups, tasks, items, redelivery, deadLetters }: Coordinator): PoolStats {
  const { unsettled } = items;
  const time = now();
  const workers = groups.flatMap((group) =>
    group.supervisor.threads.map(
      (thread): WorkerStats => ({
        workerId: thread.workerId,
        threadId: thread.threadId,
        group: group.name,
        state: stateOf(group, thread),
        running: runningOn(group, thread),
        completed: thread.attempts(),
        stolen: thread.stolen(),
        busyMs: thread.gauges.busyMs(now()),
        ...group.exits.of(thread.workerId),
      }),
    ),
  );
  const records = [...tasks.records.values()];
  const sum = <Entry>(entries: readonly Entry[], count: (entry: Entry) => number): number =>
    entries.reduce((total, entry) => total + count(entry), 0);
  const running = Math.min(
    unsettled,
    sum(workers, (worker) => worker.running),
  );
  const queued = queuedByTask(groups, records, running);
  return {
    queued: unsettled - running,
    running,
    completed: sum(records, (record) => record.completed),
    failed: sum([...records, ...tasks.strays], (record) => record.failed),
    redelivered: redelivery.count,
    staleAcks: sum(groups, (group) => group.fences.staleAcks),
    deadLettered: deadLetters.added,
    deadLetters: deadLetters.size,
    deadLettersDropped: deadLetters.dropped,
    stolen: sum(groups, (group) => group.stolenByExited) + sum(workers, (worker) => worker.stolen),
    workers: workers.sort((a, b) => a.workerId - b.workerId),
    tasks: Object.fromEntries(
      records.map((record): [string, TaskStats] => {
        const { name, completed, failed, lastSuccessAt } = record;
        return [name, { queued: queued.get(record) ?? 0, completed, failed, stalenessMs: time - lastSuccessAt }];
      }),
    ),
  };
}

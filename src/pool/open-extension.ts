/** Implements the extension interface, through which the layers above use a pool. */
import { abortError, type FailedAttempt, hasCode } from '../api/errors.js';
import type { Coordinator } from './coordinator.js';
import type { Outcome, PoolExtension } from './extension.js';
import type { CancelReason, Item } from './items/item.js';
import { queuedIn } from './stats.js';
import type { Thread } from './threads/thread.js';

function failureOutcome(error: unknown, why: FailedAttempt | CancelReason | undefined): Outcome {
  if (typeof why === 'string') return { kind: 'refused', reason: why, accepted: true, error };
  return why === undefined || why.reason === 'error' ? { kind: 'threw', error } : { kind: 'lost', failure: why, error };
}

export function openExtension(coordinator: Coordinator): PoolExtension {
  const { settings, status, admission, backpressure, tasks, groups, observers } = coordinator;
  const [{ supervisor, shared, portInputs, dispatcher }] = groups;
  const threadOf = (workerId: number): Thread | undefined =>
    supervisor.threads.find((thread) => thread.workerId === workerId && !thread.stuck);

  function refusalOutcome(error: unknown): Outcome {
    const isFull = hasCode(error, 'SKUA_QUEUE_FULL');
    return { kind: 'refused', reason: !status.isOpen ? 'closed' : isFull ? 'full' : 'invalid', accepted: false, error };
  }

  return {
    settings,
    start(task, input, options, placement, settle) {
      let item: Item;
      try {
        item = admission.run(
          admission.taskFor(task, options),
          input,
          options,
          placement,
          (value) => settle({ kind: 'returned', value }),
          (error, why) => settle(failureOutcome(error, why)),
        );
      } catch (error) {
        settle(refusalOutcome(error));
        return undefined;
      }
      const thread = placement.workerId === undefined ? undefined : threadOf(placement.workerId);
      if (thread !== undefined) portInputs.sendAhead(item, thread);
      backpressure.announce();
      return item;
    },
    cancel: (item) => admission.cancel(item as Item, abortError(), 'abort'),
    interrupt(handle, error) {
      const item = handle as Item;
      const { slot, state } = item;
      const wasClaimed = state !== 'settled' && !dispatcher.withdraw(item, error, 'abort');
      if (!wasClaimed) {
        if (state === 'published') portInputs.recall(item, slot);
        return undefined;
      }
      const area = shared.slotTable.claimantOf(slot);
      dispatcher.cancel(item, error, 'abort');
      if (!shared.slotTable.doom(slot)) return undefined;
      const thread = supervisor.inArea(area);
      supervisor.terminate(thread, 'terminated', undefined);
      return thread.workerId;
    },
    withdraw(handle, error) {
      const item = handle as Item;
      if (item.state !== 'settled') dispatcher.withdraw(item, error, 'abort');
    },
    threads: {
      start: (workerId) => supervisor.start(workerId),
      scale: () => supervisor.scale(),
      terminate(workerId) {
        const thread = threadOf(workerId);
        if (thread) supervisor.terminate(thread, 'terminated', undefined);
      },
      running(workerId) {
        const thread = threadOf(workerId);
        return thread ? shared.slotTable.openClaims(thread.area) : 0;
      },
    },
    taskNames: () => tasks.known ?? [],
    queued: () => queuedIn(coordinator),
    workers: () => groups.flatMap((group) => group.supervisor.threads.filter((thread) => !thread.stuck)),
    observe: (observer) => observers.add(observer),
  };
}

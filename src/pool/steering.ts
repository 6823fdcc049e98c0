import { NO_OWNER } from '../protocol/memory/slot.js';
import type { Coordinator } from './coordinator.js';
import type { Steering } from './extension.js';
import { StoredInput } from './items/inputs.js';
import { IN_HAND, type Item } from './items/item.js';
import type { Thread } from './threads/thread.js';

const NO_OPTIONS = Object.freeze({});

/** The controls of a pool whose caller starts its threads and may choose among them. */
export function steeringOf(coordinator: Coordinator): Steering {
  const { intake, tasks, groups } = coordinator;
  const [{ crew, slotTable, acks }] = groups;
  const threadOf = (workerId: number): Thread | undefined =>
    crew.threads.find((thread) => thread.workerId === workerId);

  /** An input that goes by port need not wait for its worker to ask, so the task starts even if this thread blocks. */
  function sendAhead(item: Item, thread: Thread | undefined): void {
    if (thread === undefined || item.slot < 0 || !(item.input instanceof StoredInput)) return;
    acks.fetch(item, item.slot, thread.area);
    item.input.sentAheadTo = thread;
  }

  return {
    submit(task, input, terms, resolve, reject) {
      const { transfer, workerId } = terms;
      const item = intake.submit(tasks.get(task), input, transfer ? { transfer } : NO_OPTIONS, terms, resolve, reject);
      if (workerId !== undefined) sendAhead(item, threadOf(workerId));
      return item;
    },
    cancel(handle, error) {
      const item = handle as Item;
      const { slot, id, input } = item;
      coordinator.cancel(item, error, 'abort');
      if (slot < 0) return undefined;
      const area = slotTable.claimantOf(slot);
      if (area === NO_OWNER) {
        if (input instanceof StoredInput) input.sentAheadTo?.post({ type: 'input', slot, id, payload: undefined });
        return undefined;
      }
      if (!slotTable.doom(slot)) return undefined;
      const thread = crew.inArea(area);
      crew.terminate(thread, 'terminated', undefined);
      return thread.workerId;
    },
    withdraw(handle, error) {
      const item = handle as Item;
      if (item.slot >= 0) {
        if (!slotTable.withdraw(item.slot)) return;
        item.slot = IN_HAND;
      }
      coordinator.cancel(item, error, 'abort');
    },
    start: (workerId) => crew.spawn(workerId),
    stop(workerId, gently) {
      const thread = threadOf(workerId);
      if (thread && gently) crew.retire(thread, 'idle');
      else if (thread) crew.terminate(thread, 'terminated', undefined);
    },
    running(workerId) {
      const thread = threadOf(workerId);
      return thread ? slotTable.openClaims(thread.area) : 0;
    },
  };
}

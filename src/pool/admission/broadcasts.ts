/** Runs a task once on every worker, and keeps the sticky broadcasts that each later thread must run as it starts. */
import type { RunOptions } from '../../api/pool-types.js';
import type { StickyCall } from '../../codec/port-messages.js';
import type { PortPayload } from '../../codec/port-payload.js';
import type { Dispatcher } from '../dispatch/dispatcher.js';
import type { Inputs } from '../items/inputs.js';
import type { TaskRecord } from '../items/task-table.js';
import type { Supervisor } from '../threads/supervisor.js';
import type { Admission } from './admission.js';
import type { Backpressure } from './backpressure.js';

/** A second attempt on the same thread could come after a later broadcast, and undo it. */
const STICKY_OPTIONS: RunOptions = { retryOnError: false, leaseMs: Infinity };

interface Sticky {
  readonly task: TaskRecord;
  /** The input, and then the captured context. */
  readonly payload: PortPayload;
  firstItemId: number;
  /** By `workerId`, the ids of its items that have not settled. */
  readonly unsettled: Map<number, number>;
  /** It has failed or been replaced, and stays only for the sake of those items. */
  isOver: boolean;
}

interface Parts {
  groups: readonly { firstWorkerId: number; supervisor: Supervisor; dispatcher: Dispatcher }[];
  admission: Admission;
  backpressure: Backpressure;
  inputs: Inputs;
}

export class Broadcasts {
  private readonly parts: Parts;
  /** In the order of their calls. One counts from its call, so that a thread that starts meanwhile does not miss it. */
  private readonly stickies = new Set<Sticky>();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  run(name: string, input: unknown): Promise<unknown[]> {
    const { admission, backpressure } = this.parts;
    const task = admission.taskFor(name, {});
    const runOn = (workerId: number): Promise<unknown> =>
      new Promise((resolve, reject) => {
        admission.run(task, input, {}, { workerId }, resolve, reject);
        backpressure.announce();
      });
    return Promise.all(this.activeWorkerIds().map(runOn));
  }

  async runSticky(name: string, given: unknown): Promise<unknown[]> {
    const { admission, inputs } = this.parts;
    const task = admission.taskFor(name, {});
    const captured = { context: admission.captureContext() };
    const input = inputs.snapshot(given);
    const payload = inputs.standalone(input, captured.context);
    const sticky: Sticky = { task, payload, firstItemId: 0, unsettled: new Map(), isOver: false };
    // In a pool without threads it runs on a new one, so that it is this caller who hears of a failure.
    const active = this.activeWorkerIds();
    const workerIds = active.length > 0 ? active : [0];
    this.stickies.add(sticky);
    const results = Promise.all(workerIds.map((workerId) => this.submit(sticky, input, captured, workerId)));
    this.restartLeftOut(workerIds);
    try {
      await results;
    } catch (error) {
      this.end(sticky);
      throw error;
    }
    const all = [...this.stickies];
    for (const earlier of all.slice(0, Math.max(0, all.indexOf(sticky)))) if (earlier.task === task) this.end(earlier);
    return results;
  }

  /** What a new thread of this worker runs before its first item. */
  callsFor(workerId: number): StickyCall[] {
    return [...this.stickies].flatMap(({ task, payload, firstItemId, unsettled, isOver }) => {
      const itemId = unsettled.get(workerId);
      if (isOver && itemId === undefined) return [];
      return { task: task.name, payload, itemId: itemId ?? firstItemId, isAwaited: itemId !== undefined };
    });
  }

  private submit(sticky: Sticky, input: unknown, captured: { context: unknown }, workerId: number): Promise<unknown> {
    const { admission, backpressure } = this.parts;
    // A replay would run it on one worker, perhaps after its successor.
    const terms = { workerId, captured, unlisted: true };
    const affinity = this.affinityFor(workerId);
    return new Promise((resolve, reject) => {
      const { id } = admission.run(sticky.task, input, { ...STICKY_OPTIONS, affinity }, terms, resolve, reject);
      sticky.firstItemId ||= id;
      sticky.unsettled.set(workerId, id);
      backpressure.announce();
    }).finally(() => {
      sticky.unsettled.delete(workerId);
      if (sticky.isOver) this.end(sticky);
    });
  }

  /**
   * A worker that runs one item at a time keeps its sticky calls in order by itself, and any other needs an affinity for
   * that. The call of a host function gets none, since it must not wait behind its own caller.
   */
  private affinityFor(workerId: number): string | undefined {
    const { groups, admission } = this.parts;
    const concurrency = groups.findLast(({ firstWorkerId }) => firstWorkerId <= workerId)?.dispatcher.group.concurrency;
    return concurrency === 1 || admission.captureCall().hostCall !== undefined ? undefined : `skua.sticky.${workerId}`;
  }

  private end(sticky: Sticky): void {
    sticky.isOver = true;
    if (sticky.unsettled.size === 0) this.stickies.delete(sticky);
  }

  /** A worker that is down gets no item, yet the thread that it is trying now might load, and would lack the state. */
  private restartLeftOut(workerIds: readonly number[]): void {
    const included = new Set(workerIds);
    for (const { supervisor } of this.parts.groups) {
      for (const thread of supervisor.threads) {
        if (thread.ending === undefined && !included.has(thread.workerId)) {
          supervisor.terminate(thread, 'terminated', undefined);
        }
      }
    }
  }

  private activeWorkerIds(): number[] {
    return this.parts.groups.flatMap(({ supervisor, firstWorkerId }) =>
      supervisor.activeWorkers().map((index) => firstWorkerId + index),
    );
  }
}

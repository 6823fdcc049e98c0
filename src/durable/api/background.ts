/** Starts and stops everything that an app with a pool does in the background. */
import type { PoolExtension } from '../../pool/extension.js';
import type { Engine } from '../engine/engine.js';
import { Leases } from '../engine/leases.js';
import { startPruning } from '../engine/pruning.js';
import { watchPauses } from '../jobs/pauses.js';
import { TaskRunner } from '../jobs/runner.js';
import { Scheduler } from '../schedules/scheduler.js';
import { WorkflowRunner } from '../workflows/runner.js';
import { startStalenessWatch } from './staleness.js';

export interface BackgroundWork {
  /** Gives back the claims of a task that no worker has begun. */
  holdBack(task: string): void;
  /** Starts nothing more, and resolves when what had started is stored. */
  drain(): Promise<unknown>;
  /** Stops running tasks, and resolves when their claims have been given back. */
  interrupt(): Promise<unknown>;
}

export function startBackgroundWork(engine: Engine, pool: PoolExtension, retentionMs: number): BackgroundWork {
  const leases = new Leases(engine);
  const tasks = new TaskRunner(engine, leases, pool);
  const workflows = engine.catalogue.workflows.size > 0 ? new WorkflowRunner(engine, leases, tasks) : undefined;
  const scheduler = new Scheduler(engine);
  const chores = [
    startPruning(engine, retentionMs),
    watchPauses(engine, tasks),
    startStalenessWatch(engine, pool.settings.staleAfterMs),
  ];
  let tasksDrained: Promise<void> | undefined;
  return {
    holdBack: (task) => tasks.holdBack([task]),
    drain() {
      tasksDrained = tasks.drain();
      return Promise.all([tasksDrained, workflows?.drain(), scheduler.drain(), ...chores.map((chore) => chore.stop())]);
    },
    interrupt() {
      tasks.interrupt();
      // Not the turns: a memo cannot be stopped, and its claim is lost with the store.
      return Promise.all([tasksDrained, leases.stop()]);
    },
  };
}

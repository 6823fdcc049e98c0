import { fileURLToPath } from 'node:url';
import type { AnyTasks, Pool } from 'skua';

// biome-ignore lint/suspicious/noExplicitAny: tasks are looked up by name, and each takes its own input.
export type TaskTable = Record<string, (input: any) => unknown>;

/** A started pool, behind the few calls that all pools have. */
export interface Driver {
  run(task: string, input?: unknown): PromiseLike<unknown>;
  /** Like `run`, and transfers the input. */
  move?(task: string, buffer: ArrayBuffer): PromiseLike<unknown>;
  /** For the limits, which need no call for each input. */
  runAll?(task: string, inputs: unknown[]): Promise<unknown[]>;
  close(): PromiseLike<unknown>;
  /** The pool itself, if it is skua's. */
  skua?: Pool<AnyTasks>;
}

export interface Setup {
  threads: number;
  /** Further options, in the pool's own terms. */
  settings: object;
  /** Tasks in place of the common ones. A suite has a module for each pool, since each moves a result in its own way. */
  suite?: 'transfer' | 'real';
  /** For skua, a task module in place of the common one, as a path from the project's root. */
  module?: string;
  /** The folder of the package that the contender `other-build` runs. */
  otherBuild?: string;
}

/** Loads a pool's package and starts it. */
export type Start = (setup: Setup) => Promise<Driver>;

/** Where a file of the project is. The compiled tree has the same shape as the source. */
export function compiledPath(fromRoot: string): string {
  return fileURLToPath(new URL(`../../${fromRoot}`, import.meta.url));
}

/** The module of the setup's tasks for `pool`. */
export function taskModule({ suite }: Setup, pool: string): string {
  return compiledPath(`bench/tasks/${suite ? `${suite}-${pool}` : 'common'}.js`);
}

/** One call for each input, all at once. */
export function runAll(driver: Driver, task: string, inputs: unknown[]): Promise<unknown[]> {
  return driver.runAll?.(task, inputs) ?? Promise.all(inputs.map((input) => driver.run(task, input)));
}

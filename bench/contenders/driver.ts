import { fileURLToPath } from 'node:url';
import type { AnyTasks, Pool } from 'skua';

// biome-ignore lint/suspicious/noExplicitAny: tasks are looked up by name, and each takes its own input.
export type TaskTable = Record<string, (input: any) => unknown>;

/** A started pool, behind the few calls that all pools have. */
export interface Driver {
  run(task: string, input?: unknown): PromiseLike<unknown>;
  /** Sends a buffer to a thread and back, moving it wherever the pool can. Needs `transfers` in the setup. */
  handBack?(buffer: ArrayBuffer): PromiseLike<unknown>;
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
  /** Whether `handBack` is wanted in place of the common tasks. */
  transfers?: boolean;
  /** For skua, a task module in place of the common one, as a path from the project's root. */
  module?: string;
}

/** Loads a pool's package and starts it. */
export type Start = (setup: Setup) => Promise<Driver>;

/** Where a file of the project is. The compiled tree has the same shape as the source. */
export function compiledPath(fromRoot: string): string {
  return fileURLToPath(new URL(`../../${fromRoot}`, import.meta.url));
}

/** The common tasks, or the module that moves a result in the way of `pool`. */
export function taskModule({ transfers }: Setup, pool: string): string {
  return compiledPath(`bench/tasks/${transfers ? `transfer-${pool}` : 'common'}.js`);
}

/** One call for each input, all at once. */
export function runAll(driver: Driver, task: string, inputs: unknown[]): Promise<unknown[]> {
  return driver.runAll?.(task, inputs) ?? Promise.all(inputs.map((input) => driver.run(task, input)));
}

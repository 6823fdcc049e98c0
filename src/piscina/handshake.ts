/** What the two sides of the layer agree on. */

/** The key of a new thread's `Briefing` in its environment data, and then of its `ThreadScope` on `globalThis`. */
export const THREAD_KEY = 'skua/piscina';

/** What a thread needs before it loads. The user owns `workerData` and `parentPort`, so it takes neither way. */
export interface Briefing {
  filename: string | null;
  name: string;
  niceIncrement: number;
  /** One counter of the messages that all threads have posted to `parentPort`. */
  posted: Int32Array;
}

/** The exports of the task module that every thread of the layer runs. */
export interface ThreadScope {
  setup(): Promise<void>;
  resolveTask(task: string): Promise<(input: never) => unknown>;
}

/** The task whose input is `[filename, name, input]`, for a pool that has used up its room for task names. */
export const ANY_HANDLER = '*';

export function taskOf(filename: string, name: string): string {
  return JSON.stringify([filename, name]);
}

export function handlerOf(task: string): [filename: string, name: string] {
  return JSON.parse(task);
}

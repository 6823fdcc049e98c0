/** Finds the tasks and hooks that a task module exports, and looks tasks up by name or by number. */
import { unknownTask } from '../api/errors.js';
import type { WorkerInfo } from '../api/task-types.js';
import type { TaskNames } from '../protocol/memory/task-names.js';

export { isThenable } from '../api/thenable.js';

export type TaskFunction = (input: unknown, context: unknown) => unknown;
type Hook = (worker: WorkerInfo) => unknown;

export interface Task {
  name: string;
  run: TaskFunction;
  /** Whether the function is declared `async`. Any other function may still return a promise. */
  isAsync: boolean;
  /** The module has no such task, and `run` throws to say so. */
  missing: boolean;
}

/** Node finds only some of a CommonJS module's exports by name; all of them are properties of its default export. */
function exportedFunctions(namespace: Record<string, unknown>): Map<string, TaskFunction> {
  const found = new Map<string, TaskFunction>();
  for (const [name, value] of Object.entries(namespace)) {
    if (typeof value === 'function' && name !== 'module.exports') found.set(name, value as TaskFunction);
  }
  const holder = namespace.default ?? {};
  for (const [name, value] of Object.entries(holder)) {
    if (typeof value !== 'function') continue;
    if (name === 'default' || (found.get(name) ?? value) === value) found.set(name, value.bind(holder));
  }
  return found;
}

function taskOf(name: string, run: TaskFunction, missing = false): Task {
  return { name, run, isAsync: Object.prototype.toString.call(run) === '[object AsyncFunction]', missing };
}

/** The loaded task module, as a worker uses it. */
export class Tasks {
  readonly setup: Hook | undefined;
  readonly teardown: Hook | undefined;
  readonly names: string[];
  private readonly table: TaskNames;
  private readonly resolve: ((name: string) => unknown) | undefined;
  private readonly named = new Map<string, Task>();
  private readonly numbered: (Task | undefined)[] = [];

  constructor(namespace: Record<string, unknown>, table: TaskNames, dynamic: boolean) {
    const functions = exportedFunctions(namespace);
    const take = <Found>(name: string): Found => {
      const found = functions.get(name);
      functions.delete(name);
      return found as Found;
    };
    this.setup = take('setup');
    this.teardown = take('teardown');
    this.resolve = dynamic ? take('resolveTask') : undefined;
    this.names = [...functions.keys()];
    this.table = table;
    if (!dynamic) for (const [name, run] of functions) this.named.set(name, taskOf(name, run));
  }

  byNumber(number: number): Task {
    this.numbered[number] ??= this.byName(this.table.get(number));
    return this.numbered[number];
  }

  byName(name: string): Task {
    const known = this.named.get(name);
    if (known) return known;
    if (this.resolve) return this.resolvedOnFirstUse(name, this.resolve);
    const refuse = (): never => {
      throw unknownTask(name, this.names);
    };
    return taskOf(name, refuse, true);
  }

  private resolvedOnFirstUse(name: string, resolve: (name: string) => unknown): Task {
    let resolving: Promise<TaskFunction> | undefined;
    const task = taskOf(name, async (input, context) => {
      resolving ??= (async () => (await resolve(name)) as TaskFunction)().finally(() => {
        resolving = undefined;
      });
      const run = await resolving;
      Object.assign(task, taskOf(name, run));
      return run(input, context);
    });
    this.named.set(name, task);
    return task;
  }
}

/** Finds the tasks and hooks that a task module exports, and looks tasks up by name or by number. */
import { unknownTask } from '../api/errors.js';
import { taskHooks } from '../api/task-hooks.js';
import type { TaskContext, WorkerInfo } from '../api/task-types.js';
import type { TaskNames } from '../protocol/memory/task-names.js';
import { type TaskFunction, wrapped, wrappedChild } from './wrappers.js';

type Hook = (worker: WorkerInfo) => unknown;

export interface Task {
  name: string;
  run: TaskFunction;
  /** Whether the function is declared `async`. Any other function may still return a promise. */
  isAsync: boolean;
  /** The module has no such task, and `run` throws to say so. */
  missing: boolean;
}

/** A task as an item calls it. */
export interface ItemTask extends Task {
  /** Takes an array of the function's arguments, and does not pass it the context. */
  call: TaskFunction;
  /** Passes what the function returns to `consume`, inside the wrappers, which so cover a generator to its end. */
  through(consume: (returned: unknown) => unknown): TaskFunction;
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
  private readonly table: Pick<TaskNames, 'get'>;
  private readonly resolve: ((name: string) => unknown) | undefined;
  private readonly functions: Map<string, TaskFunction>;
  private readonly hooks = taskHooks();
  /** The wrappers that the tasks in `named` and `numbered` were made with. */
  private wrappers = this.hooks.wrappers;
  private readonly named = new Map<string, Task>();
  /** By task and item id, the outcomes of items that have run before their claim. */
  private readonly answers = new Map<string, Map<number, unknown>>();
  private numbered: (ItemTask | undefined)[] = [];

  constructor(namespace: Record<string, unknown>, table: Pick<TaskNames, 'get'>, dynamic: boolean) {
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
    this.functions = dynamic ? new Map() : functions;
  }

  /** The task of an item. */
  byNumber(number: number): ItemTask {
    if (this.wrappers !== this.hooks.wrappers) this.forgetTasks();
    this.numbered[number] ??= this.withAnswers(this.forItem(this.table.get(number)));
    return this.numbered[number];
  }

  /** The task of a forked child. */
  byName(name: string): Task {
    if (this.wrappers !== this.hooks.wrappers) this.forgetTasks();
    const known = this.named.get(name);
    if (known) return known;
    const task = this.find(name);
    if (task.missing) return task;
    task.run = wrappedChild(task.run, this.wrappers);
    this.named.set(name, task);
    return task;
  }

  forItem(name: string): ItemTask {
    const { run, isAsync, missing } = this.find(name);
    const wrappers = missing ? [] : this.hooks.wrappers;
    const call: TaskFunction = (input) => (run as (...list: unknown[]) => unknown)(...(input as unknown[]));
    const through: ItemTask['through'] = (consume) =>
      wrapped((input, context) => consume(run(input, context)), wrappers);
    return { name, run: wrapped(run, wrappers), isAsync, missing, call: wrapped(call, wrappers), through };
  }

  /** Has an item that is yet to be claimed give this outcome, and not run its task. */
  answer(name: string, itemId: number, outcome: Promise<unknown>): void {
    this.answers.set(name, (this.answers.get(name) ?? new Map()).set(itemId, outcome));
  }

  private withAnswers(task: ItemTask): ItemTask {
    const answers = this.answers.get(task.name);
    if (answers === undefined) return task;
    const { run } = task;
    const answerOrRun: TaskFunction = (input, context) => {
      const { itemId } = context as TaskContext;
      // The answer is kept, since an attempt that times out is followed by another.
      return answers.get(itemId) ?? run(input, context);
    };
    return { ...task, run: answerOrRun };
  }

  private forgetTasks(): void {
    this.wrappers = this.hooks.wrappers;
    this.named.clear();
    this.numbered = [];
  }

  private find(name: string): Task {
    const found = this.functions.get(name);
    if (found) return taskOf(name, found);
    if (this.resolve) return taskOf(name, this.resolvedOnFirstUse(name, this.resolve));
    const refuse = (): never => {
      throw unknownTask(name, this.names);
    };
    return taskOf(name, refuse, true);
  }

  private resolvedOnFirstUse(name: string, resolve: (name: string) => unknown): TaskFunction {
    let resolving: Promise<TaskFunction> | undefined;
    const resolveOnce = async (): Promise<TaskFunction> => {
      const run = (await resolve(name)) as TaskFunction;
      this.functions.set(name, run);
      this.forgetTasks();
      return run;
    };
    const standIn: TaskFunction = async (...list) => {
      resolving ??= resolveOnce().catch((error) => {
        resolving = undefined;
        throw error;
      });
      return (await resolving)(...list);
    };
    this.functions.set(name, standIn);
    return standIn;
  }
}

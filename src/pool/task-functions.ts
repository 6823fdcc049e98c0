/** Makes the objects behind `pool.tasks` and `pool.with`, on which each task is a function. */
import type { RunOptions } from '../api/pool-types.js';
import { formatOf, inputOf } from '../protocol/memory/arguments.js';

type Submit = (task: string, input: unknown, options: RunOptions | undefined, format: number) => Promise<unknown>;

const OPTIONS = Symbol('options');

interface Functions {
  [OPTIONS]: RunOptions | undefined;
}

/** Loggers and `JSON.stringify` call these unasked, so they are tasks only where the module is known to have them. */
const isProbed = (name: string): boolean => name in Object.prototype || name === 'toJSON';

/**
 * Any name may be a task until the module has loaded, which takes a proxy. It stands behind `plain`, and leaves a getter
 * there for each name that is used, so that later calls do not pay for it. A call by a wrong name rejects.
 */
export class TaskFunctionTable {
  /** The functions without options, from which those with options inherit. */
  readonly plain: Functions;
  private readonly submit: Submit;

  /** `known` gives the module's tasks, once a worker has told them. */
  constructor(submit: Submit, known: () => readonly string[] | undefined) {
    const isKnown = (name: string): boolean => known()?.includes(name) === true;
    const isTask = (name: string | symbol): name is string =>
      typeof name === 'string' && name !== 'then' && (!isProbed(name) || isKnown(name));
    const missing: ProxyHandler<object> = {
      get: (target, name, receiver) => (isTask(name) ? this.define(name).call(receiver) : Reflect.get(target, name)),
      has: (target, name) => (isTask(name) && isKnown(name)) || name in target,
    };
    this.submit = submit;
    this.plain = Object.create(new Proxy({}, missing), { [OPTIONS]: { value: undefined, writable: true } });
  }

  with(options: RunOptions): object {
    const functions: Functions = Object.create(this.plain);
    functions[OPTIONS] = options;
    return functions;
  }

  private define(name: string): (this: Functions) => unknown {
    const { submit } = this;
    const bind =
      (options: RunOptions | undefined) =>
      (...list: unknown[]): Promise<unknown> => {
        const format = formatOf(list);
        return submit(name, inputOf(list, format), options, format);
      };
    const withoutOptions = bind(undefined);
    function get(this: Functions): unknown {
      return this[OPTIONS] === undefined ? withoutOptions : bind(this[OPTIONS]);
    }
    Reflect.defineProperty(this.plain, name, { get, configurable: true });
    return get;
  }
}

/** Makes a real pool whose workers run on the caller's thread, where mocks, breakpoints and coverage reach them. */
import { isThenable } from '../api/thenable.js';
import type { Boot } from '../codec/port-messages.js';
import { createPool, type Pool, type PoolOptions } from '../index.js';
import { isRecord, mustBe } from '../options/checks.js';
import { EXTENSION, type ExtensionOptions } from '../pool/extension.js';
import { startLocalThread } from './local-thread.js';

type Module = Record<string, unknown>;

/** What messages call the module. Nothing imports it. */
const MODULE_NAME = 'test:tasks';

/** Each function is looked up at each call, so that a spy that is set after the pool has started still applies. */
function lateBound(module: Module): Module {
  const entries = Object.entries(module).map(([name, value]) => {
    if (typeof value !== 'function') return [name, value];
    const apply = (_: unknown, __: unknown, list: unknown[]) => Reflect.apply(module[name] as never, module, list);
    return [name, new Proxy(value, { apply })];
  });
  return Object.fromEntries(entries);
}

/** The exports that a worker would find, given an imported module, a `module.exports` or an object of functions. */
export function exportsOf(tasks: unknown): Module {
  if (typeof tasks === 'function') return { ...lateBound(tasks as never), default: tasks };
  if (!isRecord(tasks) || ('href' in tasks && typeof tasks.href === 'string')) {
    throw mustBe(
      'The tasks of a test',
      'an imported module, as from import * as tasks, or an object of functions',
      tasks,
    );
  }
  const found = lateBound(tasks);
  if (!isRecord(found.default)) return found;
  // An imported CommonJS module has its functions in both places, and a named export wins, as on a real thread.
  return { ...lateBound(found.default), ...found, default: found.default.default };
}

/**
 * A `Pool` that runs `tasks`, an imported module or an object of functions, on the caller's thread. Values are copied
 * and refused as in any pool. It has one worker unless `threads` says otherwise.
 */
export function createTestPool<Tasks extends object>(
  tasks: Tasks | Promise<Tasks>,
  options: PoolOptions = {},
): Pool<Tasks> {
  if (!isRecord(options as unknown)) throw mustBe('The options', 'an object', options);
  // vitest's mocked modules throw when asked for an export that they lack.
  const loaded =
    'then' in Object(tasks) && isThenable(tasks)
      ? Promise.resolve(tasks).then(exportsOf)
      : Promise.resolve(exportsOf(tasks));
  // A pool may start no worker at first. The first that starts reports the failure.
  loaded.catch(() => {});
  const extension: ExtensionOptions = {
    ...(options as { [EXTENSION]?: ExtensionOptions })[EXTENSION],
    startThread: (_script, _options, boot) => startLocalThread(boot as Boot, () => loaded),
  };
  const threads = options.threads ?? Math.max(1, options.minThreads ?? 1);
  return createPool<Tasks>(MODULE_NAME, { ...options, threads, [EXTENSION]: extension } as PoolOptions);
}

/** Knows the tasks, groups and workflows that work may be submitted under. */
import { SkuaError } from '../../api/errors.js';
import { checkValue, invalidOption } from '../../options/checks.js';
import type { PoolExtension } from '../../pool/extension.js';
import { NAME } from '../options.js';
import type { Workflows } from '../types.js';

const MAX_LISTED_NAMES = 30;

function listed(plural: string, names: readonly string[]): string {
  if (names.length === 0) return `There are no ${plural}.`;
  return `The ${plural} are ${names.slice(0, MAX_LISTED_NAMES).join(', ')}${names.length > MAX_LISTED_NAMES ? ', …' : '.'}`;
}

/** The names that work may be submitted under. Where this process cannot know them, any well-formed name passes. */
export class Catalogue {
  readonly workflows: ReadonlyMap<string, Workflows[string]>;
  readonly #knowsWorkflows: boolean;
  /** The pool, if no other can ever run this store's tasks. */
  readonly #onlyPool: PoolExtension | undefined;

  constructor(pool: PoolExtension | undefined, workflows: Workflows | undefined, shared: boolean) {
    this.workflows = new Map(Object.entries(workflows ?? {}));
    this.#onlyPool = shared ? undefined : pool;
    this.#knowsWorkflows = workflows !== undefined || this.#onlyPool !== undefined;
  }

  /** Throws unless there is such a workflow or task, and such a group. */
  check(kind: 'workflow' | 'job' | 'step', name: string, group: string | undefined): void {
    checkValue(kind === 'workflow' ? "A workflow's name" : "A task's name", name, NAME);
    if (kind === 'workflow' && this.#knowsWorkflows && !this.workflows.has(name)) {
      const known = listed('workflows', [...this.workflows.keys()]);
      throw new SkuaError('SKUA_UNKNOWN_WORKFLOW', `There is no workflow "${name}". ${known}`);
    }
    const pool = this.#onlyPool;
    if (!pool) return;
    if (kind !== 'workflow' && !pool.taskNames().includes(name)) {
      throw new SkuaError('SKUA_UNKNOWN_TASK', `There is no task "${name}". ${listed('tasks', pool.taskNames())}`);
    }
    if (group !== undefined && !pool.settings.groups.some((known) => known.name === group)) {
      const groups = pool.settings.groups.flatMap((known) => known.name ?? []);
      throw invalidOption(
        `The option "group" is "${group}", which the pool does not have. ${listed('groups', groups)}`,
      );
    }
  }
}

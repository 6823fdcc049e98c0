/** Finds the job or instance that an operator names, by its id or by its idempotency key. */
import { hasCode, SkuaError } from '../../api/errors.js';
import type { DurableOperator, ListFilter, Status } from '../../durable/index.js';
import { KEY } from '../../durable/options.js';
import { UsageError } from '../../toolkit/command.js';

const RUNS_COMPARED = 1000;

export const FIND_OPTIONS = { name: { type: 'string' } } as const;
export const FIND_HELP = '  --name <name>      the task or workflow, if several have used the key';

export type Scope = Pick<ListFilter, 'kind' | 'name'>;

/** A key is free again after a failure, so it stands for its newest run. It is never guessed between two names. */
async function newestWithKey(store: DurableOperator, key: string, scope: Scope): Promise<Status | undefined> {
  if (!KEY.accepts(key)) return undefined;
  const runs = await store.list({ kind: scope.kind, name: scope.name, key, order: 'newest', limit: RUNS_COMPARED });
  const owners = runs.filter(
    (run, at) => at === runs.findIndex(({ kind, name }) => kind === run.kind && name === run.name),
  );
  if (owners.length <= 1) return owners[0] && store.status(owners[0].id);
  const choices = owners.map(({ id, kind, name }) => `\n  ${id}  ${kind} ${name}`).join('');
  throw new UsageError(`more than one has the key ${JSON.stringify(key)}. Give an id, or add --name:${choices}`);
}

/** Space around an id has come along with pasting it. In a key it may be meant, so that is tried first. */
export async function lookUp(store: DurableOperator, typed: string, scope: Scope): Promise<Status | undefined> {
  try {
    return await store.status(typed.trim());
  } catch (error) {
    if (!hasCode(error, 'SKUA_NOT_FOUND')) throw error;
  }
  return (await newestWithKey(store, typed, scope)) ?? newestWithKey(store, typed.trim(), scope);
}

export function nothingNamed(typed: string, { kind, name }: Scope): SkuaError {
  const what = `${kind === 'workflow' ? 'instance' : 'job or instance'}${name ? ` of "${name}"` : ''}`;
  return new SkuaError(
    'SKUA_NOT_FOUND',
    `There is no ${what} with the id or key ${JSON.stringify(typed.slice(0, 80))}. It may have been pruned after retentionMs.`,
  );
}

export async function find(store: DurableOperator, typed: string, scope: Scope): Promise<Status> {
  const status = await lookUp(store, typed, scope);
  if (!status) throw nothingNamed(typed, scope);
  return status;
}

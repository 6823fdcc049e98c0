/** Finds a stored run by its id, and describes it as `status` and `result` do. */
import { abortError, SkuaError } from '../../api/errors.js';
import { checkValue, string } from '../../options/checks.js';
import type { Gateway } from '../engine/gateway.js';
import { KEY } from '../options.js';
import { readError, readValue, readValueOrError } from '../records.js';
import type { Run } from '../store/contract.js';
import type { Status } from '../types.js';
import { describeInstance } from '../workflows/status.js';

/** Throws for what is not a string, and is false for a string that no store could hold. */
export function isPossibleId(id: string): boolean {
  checkValue('An id', id, string);
  return KEY.accepts(id);
}

export function closedError(): SkuaError {
  return new SkuaError('SKUA_CLOSED', 'The durable app is closed.');
}

export function notFound(id: string): SkuaError {
  const quoted = JSON.stringify(id.slice(0, 80));
  return new SkuaError(
    'SKUA_NOT_FOUND',
    `There is no job or instance ${quoted}. It may have been pruned after retentionMs. For a key, use find(key).`,
  );
}

export async function findRun(gateway: Gateway, id: string, withInput = false): Promise<Run> {
  if (!isPossibleId(id)) throw notFound(id);
  const run = withInput ? (await gateway.call((store) => store.get([id], { input: true })))[0] : await gateway.get(id);
  if (!run) throw notFound(id);
  return run;
}

/** A finished run's result, or its error thrown. */
export function resultOf({ state, outcome }: Run): unknown {
  if (state === 'completed') return readValue(outcome);
  throw readError(state, outcome);
}

export function statusOf(run: Run): Status {
  const { id, kind, name, key, state, createdAt, finishedAt, parent, input, outcome } = run;
  const status: Status = { id, kind, name, key, state, createdAt };
  const progress = readValueOrError(run.progress);
  if (finishedAt !== undefined) status.finishedAt = finishedAt;
  if (run.dueAt !== undefined) status.dueAt = run.dueAt;
  if (run.paused) status.paused = true;
  if (parent) status.parentId = parent.id;
  if (input) status.input = readValueOrError(input);
  if (state === 'completed') status.result = readValueOrError(outcome);
  else if (state === 'failed') status.error = readValueOrError(outcome);
  else if (state === 'cancelled') status.error = abortError();
  if (progress !== undefined) status.progress = progress;
  if (run.dead) status.deadLetterId = id;
  if (kind === 'workflow') describeInstance(status, run);
  return status;
}

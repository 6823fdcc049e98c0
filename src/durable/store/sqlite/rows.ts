// The rows of the table `runs`: their types, the SQL that reads them, and their form in the contract.

import type { Run } from '../contract.js';
import { idOf } from './ids.js';
import { KINDS, STATES } from './schema.js';

export const JOB = KINDS.indexOf('job');
export const STEP = KINDS.indexOf('step');
export const WORKFLOW = KINDS.indexOf('workflow');
export const PENDING = STATES.indexOf('pending');
export const RUNNING = STATES.indexOf('running');
export const FAILED = STATES.indexOf('failed');
/** This state and those after it are final. */
export const COMPLETED = STATES.indexOf('completed');

/** What a change of state needs to know about a run. */
export interface Head {
  id: number;
  kind: number;
  name: string;
  state: number;
  parent_id: number | null;
  parent_ref: string | null;
  parent_generation: number | null;
}

export interface RunRow extends Head {
  grp: string;
  key: string | null;
  dead: number;
  created_at: number;
  finished_at: number | null;
  due: number | null;
  paused: number;
  options: Uint8Array | null;
  attemptState: Uint8Array | null;
  outcome: Uint8Array | null;
  progress: Uint8Array | null;
  version: number | null;
  generation: number | null;
  input?: Uint8Array;
}

export const HEAD_COLUMNS = 'id, kind, name, state, parent_id, parent_ref, parent_generation';
export const RUN_COLUMNS = `${HEAD_COLUMNS}, grp, key, dead, created_at, finished_at, options,
  ledger AS attemptState, outcome, progress, version, generation, due,
  state = ${PENDING} AND kind != ${WORKFLOW} AND name IN paused_tasks AS paused`;
export const INPUT = 'coalesce(input, (SELECT input FROM large_inputs WHERE large_inputs.id = runs.id))';
/** One parameter, a JSON array, in place of a statement for each row. */
export const AMONG = 'IN (SELECT value FROM json_each(?))';

export function parentOf(row: Head, tag: string): Run['parent'] {
  if (row.parent_id === null) return undefined;
  const parent = { id: idOf(row.parent_id, tag), ref: row.parent_ref ?? '' };
  return row.parent_generation ? { ...parent, generation: row.parent_generation } : parent;
}

export function runOf(row: RunRow, tag: string): Run {
  return {
    id: idOf(row.id, tag),
    kind: KINDS[row.kind],
    name: row.name,
    state: STATES[row.state],
    group: row.grp || undefined,
    key: row.key ?? undefined,
    parent: parentOf(row, tag),
    dead: row.dead === 1,
    createdAt: row.created_at,
    finishedAt: row.finished_at ?? undefined,
    dueAt: row.state === PENDING ? (row.due ?? undefined) : undefined,
    paused: row.paused ? true : undefined,
    options: row.options ?? undefined,
    input: row.input,
    attemptState: row.attemptState ?? undefined,
    outcome: row.outcome ?? undefined,
    progress: row.progress ?? undefined,
    version: row.version ?? undefined,
    generation: row.generation ?? undefined,
  };
}

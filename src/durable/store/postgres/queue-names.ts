// Which of pg-boss's queues a run's message waits in. A name is a stem, such as `task/3f…`, for a task or workflow and
// a group, and then suffixes that keep apart what not every claim should meet.
import { createHash } from 'node:crypto';
import type { ClaimRequest, RunKind } from '../contract.js';

/** What decides a run's queue, besides its stem and its due time. */
export interface Routing {
  limitKey: string | null;
  version: number | null;
  generation: number;
  parentGeneration: number;
}

/** A queue that a claim may take from, and the task whose pause holds it back. */
export interface Source {
  queue: string;
  task?: string;
}

/** Limited work is claimed by another route, so that its backlog is in nobody else's way. */
export const LIMITED = '/limited';
/** A process that is still on the first schema version knows nothing of generations, nor of this suffix. */
const CONTINUED = '/continued';
/** pg-boss's fetch reads past every message that is not yet due, so those that wait long are kept in a twin queue. */
const LATER = '/later';
const LONG_WAIT_MS = 60_000;

const MAX_CACHED_STEMS = 10_000;
const stems = new Map<string, string>();

/** A digest, because pg-boss writes a queue's name into its SQL. */
export function stemOf(kind: RunKind | 'task', name: string, group: string | undefined): string {
  const family = kind === 'workflow' ? 'workflow' : 'task';
  const route = group === undefined ? `${family}\0${name}` : `${family}\0${name}\0${group}`;
  let stem = stems.get(route);
  if (stem === undefined) {
    if (stems.size === MAX_CACHED_STEMS) stems.clear();
    stem = `${family}/${createHash('sha256').update(route).digest('hex').slice(0, 20)}`;
    stems.set(route, stem);
  }
  return stem;
}

/** `relative` is the run's stem, or any queue that it has been in. */
export function queueFor(relative: string, routing: Routing, waitMs: number): string {
  const end = relative.indexOf('/', relative.indexOf('/') + 1);
  const queue = (end < 0 ? relative : relative.slice(0, end)) + suffixOf(routing);
  return waitMs > LONG_WAIT_MS ? queue + LATER : queue;
}

export function sourcesOf({ queue: family, names, group, versions = [] }: ClaimRequest): Source[] {
  const suffixes = family === 'task' ? ['', CONTINUED, LIMITED] : ['', CONTINUED];
  const sources = names.flatMap((name) => {
    const stem = stemOf(family, name, group);
    const pinned = versions.filter((listed) => listed.name === name).map(({ version }) => `/v${version}`);
    return [...suffixes, ...pinned].map((suffix) => ({
      queue: stem + suffix,
      task: family === 'task' ? name : undefined,
    }));
  });
  return sources.flatMap(({ queue, task }) => [queue, queue + LATER].map((twin) => ({ queue: twin, task })));
}

export function isLimited(queue: string): boolean {
  return queue.includes(LIMITED);
}

function suffixOf({ limitKey, version, generation, parentGeneration }: Routing): string {
  if (limitKey !== null) return LIMITED;
  if (version !== null) return `/v${version}`;
  return generation > 0 || parentGeneration > 0 ? CONTINUED : '';
}

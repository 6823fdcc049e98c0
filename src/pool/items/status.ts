/** Says whether a pool still takes calls, and why not. */
import { describeError, SkuaError } from '../../api/errors.js';
import type { PoolEvents } from '../../api/pool-types.js';

/** Emits one of the pool's events, and says whether anybody was listening. Never called during a transition. */
export type Emit = <Name extends keyof PoolEvents>(name: Name, ...event: PoolEvents[Name]) => boolean;

/** Where Next.js puts a file that `new URL(path, import.meta.url)` names, under webpack and under Turbopack. */
const NEXT_ASSET = /\/(_next\/static\/media|\.next\/(dev\/)?server\/assets)\/[^/]+$/;
const NEXT_REMEDY =
  "Next.js has copied it as an asset, without what it imports. Name it by its path from the project's folder instead, " +
  "as in createPool('./workers/tasks.mjs')";

export function loadFailed(module: string, cause: unknown): SkuaError {
  const problem = `The task module ${module} did not load: ${describeError(cause)}`;
  return new SkuaError('SKUA_LOAD_FAILED', NEXT_ASSET.test(module) ? `${problem}. ${NEXT_REMEDY}` : problem, { cause });
}

export class PoolStatus {
  /** False from `close` on. */
  isOpen = true;
  /** Whether nothing more will run, accepted work included. */
  isStopped = false;
  loadFailure: { module: string; cause: unknown } | undefined;

  /** The error of a call to a pool that is not open. */
  refusal(): SkuaError {
    if (this.loadFailure === undefined) return new SkuaError('SKUA_CLOSED', 'The pool has been closed');
    return loadFailed(this.loadFailure.module, this.loadFailure.cause);
  }
}

/** The errors of piscina. They have no codes, so its callers match on these messages, which must stay as they are. */
import { releaseFrames } from '../api/errors.js';

export class AbortError extends Error {
  constructor(reason?: unknown) {
    super('The task has been aborted', { cause: reason });
    releaseFrames(this);
  }

  override get name(): string {
    return 'AbortError';
  }
}

const errorOf = (message: string): Error => releaseFrames(new Error(message));

export const terminated = (): Error => errorOf('Terminating worker thread');
export const noFilename = (): Error => errorOf('filename must be provided to run() or in options object');
export const exited = (exitCode: number): Error => errorOf(`worker exited with code: ${exitCode}`);
export const closeTimedOut = (): Error => errorOf('Close operation timed out');

export function queueFull(maxQueue: number): Error {
  return errorOf(maxQueue === 0 ? 'No task queue available and all Workers are busy' : 'Task queue is at limit');
}

/** skua's refusal of a value, as the error that `postMessage` throws. Anything else passes through. */
export function asCloneError(error: unknown): unknown {
  if ((error as { code?: unknown } | null | undefined)?.code !== 'SKUA_UNCLONEABLE') return error;
  const message = (error as Error).message.replace('cannot be cloned', 'could not be cloned');
  return releaseFrames(new DOMException(`${message}.`, 'DataCloneError'));
}

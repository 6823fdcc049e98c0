/** Decides when a worker ends of its own accord, because it was told to or is due for recycling, and ends it. */

import type { WorkerInfo } from '../api/task-types.js';
import { Encoder, encodeFailure } from '../codec/index.js';
import type { Boot } from '../codec/port-messages.js';
import { type PortPayload, pack } from '../codec/port-payload.js';
import { usedHeapBytes } from '../platform/threads.js';
import type { Parts } from './parts.js';

type Needs = Pick<Parts, 'claimant' | 'port' | 'tasks'>;

type Settings = Pick<Boot, 'workerId' | 'group' | 'recycleAfterTasks' | 'recycleHeapBytes'>;

export function workerInfo({ workerId, group }: Settings): WorkerInfo {
  return { workerId, group };
}

export function packFailure(error: unknown): PortPayload {
  const encoder = new Encoder(undefined, 'error', false);
  encodeFailure(encoder, error);
  return pack(encoder);
}

/** How the place where the worker runs lets it go. */
export interface Exit {
  flush?: ((isProcessEnding: boolean) => Promise<void>) | undefined;
  exit(): void;
}

export class Departure {
  private readonly parts: Needs;
  private readonly settings: Settings;
  private readonly place: Exit;
  private tasksLeft: number;
  private hasLeft = false;

  constructor(parts: Needs, settings: Settings, place: Exit) {
    this.settings = settings;
    this.place = place;
    this.parts = parts;
    this.tasksLeft = settings.recycleAfterTasks;
  }

  /** Once this is true, the worker claims nothing more. */
  isDue(): boolean {
    return this.tasksLeft <= 0 || this.parts.claimant.isRetired();
  }

  countTask(): void {
    this.tasksLeft--;
  }

  /** Makes the worker due if its heap is over the limit. Returns whether there is a limit to check after each task. */
  checkHeap(): boolean {
    const limit = this.settings.recycleHeapBytes;
    if (limit === Infinity) return false;
    if (usedHeapBytes() > limit) this.tasksLeft = 0;
    return true;
  }

  /** Runs `teardown` and exits. The worker must have nothing in flight. */
  async leave(): Promise<void> {
    if (this.hasLeft) return;
    this.hasLeft = true;
    const { port, tasks } = this.parts;
    await port.takeLeave();
    try {
      await tasks.teardown?.(workerInfo(this.settings));
    } catch (error) {
      port.post({ type: 'teardownFailed', error: packFailure(error) });
    }
    await this.place.flush?.(port.isProcessEnding());
    this.place.exit();
  }

  /** Exits without `teardown`, and leaves the coordinator to repair the shared state as it would after a crash. */
  leaveAtOnce(): void {
    this.parts.port.post({ type: 'leaving' });
    this.place.exit();
  }
}

import type { WorkerInfo } from '../api/task-types.js';
import { Encoder, encodeFailure } from '../codec/index.js';
import type { Boot } from '../codec/port-messages.js';
import { type PortPayload, pack } from '../codec/port-payload.js';
import type { Host } from './host.js';

export function workerInfo({ workerId, group }: Boot): WorkerInfo {
  return { workerId, group };
}

export function packFailure(error: unknown): PortPayload {
  const encoder = new Encoder(undefined, 'error', false);
  encodeFailure(encoder, error);
  return pack(encoder);
}

/** When and how a worker ends of its own accord: told to retire, or due for recycling. */
export class Departure {
  private readonly host: Host;
  private tasksLeft: number;
  private hasLeft = false;

  constructor(host: Host) {
    this.host = host;
    this.tasksLeft = host.boot.recycleAfterTasks;
  }

  /** Once true, the worker claims nothing more. */
  isDue(): boolean {
    return this.tasksLeft <= 0 || this.host.claimant.isRetired();
  }

  countTask(): void {
    this.tasksLeft--;
  }

  /** Says whether the heap has a limit, which any one task may take it past. */
  checkHeap(): boolean {
    const limit = this.host.boot.recycleHeapBytes;
    if (limit === Infinity) return false;
    // Loaded here, to keep it out of the start of every other worker.
    const { getHeapStatistics } = process.getBuiltinModule('node:v8');
    if (getHeapStatistics().used_heap_size > limit) this.tasksLeft = 0;
    return true;
  }

  /** With nothing in flight. */
  async leave(): Promise<void> {
    if (this.hasLeft) return;
    this.hasLeft = true;
    const { mailbox, tasks, boot } = this.host;
    mailbox.post({ type: 'leaving' });
    try {
      await tasks.teardown?.(workerInfo(boot));
    } catch (error) {
      mailbox.post({ type: 'teardownFailed', error: packFailure(error) });
    }
    process.exit(0);
  }

  /** For a worker whose shared state only the coordinator can put right, as it would after a crash. */
  leaveAtOnce(): never {
    this.host.mailbox.post({ type: 'leaving' });
    process.exit(0);
  }
}

/** Watches the machine for what no call can see: errors that nobody caught, long turns, and the process's life. */
import { type Monitor, machine, type Thread } from '../machine/machine.js';
import { Idleness } from './idleness.js';
import { record } from './record.js';

/** A turn of the main thread has a slice of time, and then the steps that it needs to finish what it has begun. */
const SLICE_MS = 1;
const STEPS_TO_FINISH = 2500;

/** What a task throws outside any call of it, to end its thread. */
export class StrayError extends Error {}

export function createMonitor(): Monitor {
  const idleness = new Idleness();
  return {
    resting(ms: number): void {
      idleness.look(ms);
      const { main } = machine;
      if (!main.isAtRest()) return;
      const [awaited] = record.awaited.values();
      if (awaited !== undefined)
        record.check(main.handles.size > 0, 'never lost', `the process would exit before ${awaited} ends`);
    },

    turnEnded(thread: Thread): void {
      if (thread !== machine.main) return;
      const heldMs = (thread.steps - thread.stepsBeforeTurn - STEPS_TO_FINISH) * machine.hardware.stepMs;
      record.check(heldMs <= SLICE_MS, 'a good neighbour', 'the pool held the event loop for far more than its slice');
    },

    uncaught(thread: Thread, error: unknown): void {
      record.check(
        error instanceof StrayError,
        'never lost',
        `${thread.name} threw ${(error as Error)?.stack ?? error}`,
      );
      record.workerOn(thread)?.handle.die(1, new Error('stray'));
    },

    runsForEver: () => record.check(false, 'never lost', `${machine.current.name} is in a loop that does not end`),
  };
}

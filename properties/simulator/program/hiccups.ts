/**
 * Holds a thread up just after something has happened, such as a claim, an ack or an abort. A race is a matter of a
 * few steps, which a stall at a step of the script's own choosing would seldom meet.
 */
import { record } from '../checks/record.js';
import { machine } from '../machine/machine.js';

const MOST_HICCUPS = 6;
const MOST_STEPS_LATER = 16;
/** Just beyond each grace period and limit that a scenario can have. */
const LENGTHS_MS = [0.2, 1, 3, 7, 12, 65];

export function startHiccups(chance: number): void {
  let left = MOST_HICCUPS;
  record.onEvent = () => {
    if (record.jobs.length === 0 || left === 0 || machine.random() >= chance) return;
    left--;
    const thread = machine.random() < 0.5 ? machine.main : machine.current;
    const ms = LENGTHS_MS[machine.below(LENGTHS_MS.length)];
    const stall = (): void => {
      record.tell(`stalls for ${ms} ms`, thread);
      machine.stall(thread, ms);
    };
    // A main thread that is busy with other work between two turns of the pool is the commonest stall of all.
    if (thread === machine.main && machine.random() < 0.5) thread.addEvent(stall, stall);
    else thread.setTrap(machine.below(MOST_STEPS_LATER), stall);
  };
}

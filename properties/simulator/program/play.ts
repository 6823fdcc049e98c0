/** Plays one scenario: the script with its faults, then a call to see that the pool still serves, and then `close`. */
import { checkAtRest, checkClosed } from '../checks/leaks.js';
import { createMonitor } from '../checks/monitor.js';
import { checkAllReported } from '../checks/observer.js';
import { RunRecord, record, type Verdict } from '../checks/record.js';
import { Machine, machine } from '../machine/machine.js';
import type { CallPlan, Scenario } from '../scenario.js';
import { PLAIN_CALL } from './caller.js';
import { startHiccups } from './hiccups.js';
import { User } from './user.js';
import { later } from './waiting.js';

/** In virtual time. Keys are remembered for a minute, and nothing else in a scenario takes as long. */
const LONGEST_RUN_MS = 200_000;

const LAST_CALL = {
  ...PLAIN_CALL,
  options: { ...PLAIN_CALL.options, leaseMs: Infinity, timeoutMs: Infinity },
} as CallPlan;

/** Runs a step of the program, and everything that follows from it. */
function runOut(step: () => void): void {
  later(0, step);
  const hasEnded = machine.run(LONGEST_RUN_MS);
  const [awaited] = record.awaited.values();
  record.check(awaited === undefined, 'never lost', `${awaited} never ends`);
  record.check(hasEnded, 'a good neighbour', 'an idle pool never comes to rest');
}

function playOut(scenario: Scenario): Verdict {
  new RunRecord(scenario);
  new Machine(scenario.hardware, createMonitor());
  startHiccups(scenario.hiccups);
  let user: User;
  runOut(() => {
    user = new User(scenario);
    user.follow(scenario);
  });
  for (const thread of machine.threads) thread.traps = [];
  record.startsToFail = 0;
  startHiccups(0);
  runOut(() => {
    user.reactions = [];
    checkAtRest(user.pool.stats());
    record.check(
      user.callers.every((caller) => caller.listeners() === 0),
      'no leaks',
      'a signal keeps a listener',
    );
    if (scenario.isObserved) checkAllReported();
    if (record.closedAt === Infinity) user.call(LAST_CALL);
  });
  const hasServed = record.closedAt < Infinity || record.starts.at(-1)?.job === record.jobs.at(-1);
  record.check(hasServed, 'a crash is a redelivery', 'the pool no longer serves');
  runOut(() => user.close(Infinity));
  checkClosed();
  return record.verdict;
}

/** A whole stack is dear to capture, and would make the size of an error depend on who plays the run. */
export function play(scenario: Scenario): Verdict {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 1;
  try {
    return playOut(scenario);
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Call, type History, play } from './pool/play.js';
import { type Scenario, scenarios } from './pool/scenario.js';
import { propertySettings } from './settings.js';

const RUNS = 40;
/** Shrinking replays real threads, so the whole property gets this long for each of its runs. */
const MS_PER_RUN = 10_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const startsOf = ({ starts }: History, call: Call) => starts.filter(({ position }) => position === call.position);
const items = ({ calls }: History) => calls.filter(({ id }) => id !== undefined);

/** Each rejection has a cause in the scenario. */
function mayRejectWith({ options: pool, ending }: Scenario, { options, step }: Call): Record<string, boolean> {
  return {
    ABORT_ERR: step.abortAfterMs !== undefined,
    SKUA_DEADLINE: options.deadlineMs !== undefined,
    SKUA_TIMEOUT: options.timeoutMs !== undefined && !(options.retryOnError ?? pool.retryOnError),
    SKUA_CLOSED: ending === 'destroy' || (ending === 'close' && options.delayMs !== undefined),
    SKUA_DEAD_LETTER: true,
  };
}

function settlesWithItsOwnOutcome(scenario: Scenario, history: History, call: Call) {
  const { id, position, step, options, outcome, status } = call;
  const lastAck = history.acks.findLast((ack) => ack.id === id && ack.accepted);
  if (outcome.code !== undefined) {
    expect(mayRejectWith(scenario, call)).toHaveProperty(outcome.code, true);
    return;
  }
  expect(outcome).toMatchObject({ position, attempt: lastAck?.attempt });
  expect(step.faults[(outcome.attempt as number) - 1]).toBe(status === 'rejected' ? 'throw' : undefined);
  if (status === 'rejected') expect(options.retryOnError ?? scenario.options.retryOnError ?? false).toBe(false);
  else {
    const context = scenario.captures ? position : undefined;
    expect(outcome).toMatchObject({ payload: step.payload, itemId: id, key: options.key, context });
    sawItsOwnCargo(call);
  }
}

function sawItsOwnCargo({ position, cargo: { parts, expected }, outcome }: Call) {
  expect(outcome.found).toEqual(expected);
  if (parts.moved) expect(parts.moved.byteLength).toBe(0);
  if (!parts.view) return;
  // The task wrote to the caller's memory, and the view that it returned is on that memory too.
  expect(parts.view[1]).toBe(position);
  parts.view[1]++;
  expect([...outcome.view]).toEqual([position, position + 1]);
}

function hearsItsOwnProgress({ position, step, outcome, reports }: Call) {
  expect(reports.filter((report) => report.late || report.position !== position)).toEqual([]);
  if (step.listens && outcome.attempt !== undefined) expect(reports.at(-1)?.attempt).toBe(outcome.attempt);
}

function isAckedOnce({ acks, redeliveries }: History, { id, step }: Call) {
  const own = acks.filter((ack) => ack.id === id);
  expect(new Set(own.map(({ attempt }) => attempt)).size).toBe(own.length);
  // An attempt that was accepted is followed by another only if it threw.
  for (const { attempt } of own.filter(({ accepted }) => accepted)) {
    const sequel = redeliveries.find((event) => event.id === id && event.attempt === attempt);
    if (sequel) expect([sequel.reason, step.faults[attempt - 1]]).toEqual(['error', 'throw']);
  }
}

function isRedeliveredWithinItsAttempts({ options: pool }: Scenario, history: History, call: Call) {
  const { id, position, step, options, outcome } = call;
  const maxAttempts = step.transfers ? 1 : (options.maxAttempts ?? pool.maxAttempts ?? 3);
  const redeliveries = history.redeliveries.filter((event) => event.id === id);
  const charged = redeliveries.filter((event) => event.charged).length;
  const attempts = startsOf(history, call).map(({ attempt }) => attempt);
  expect(redeliveries.map(({ attempt }) => attempt)).toEqual(redeliveries.map((_, index) => index + 1));
  expect(new Set(attempts).size).toBe(attempts.length);
  expect(Math.max(0, ...attempts)).toBeLessThanOrEqual(maxAttempts === 1 ? 1 : redeliveries.length + 1);
  expect(charged).toBeLessThan(maxAttempts);
  if (outcome.attempt !== undefined) expect(outcome.attempt).toBe(redeliveries.length + 1);

  const letters = history.deadLetters.filter((letter) => letter.id === id);
  if (outcome.code === 'SKUA_DEAD_LETTER') {
    expect([charged + 1, outcome.attempts?.length]).toEqual([maxAttempts, maxAttempts]);
    const { parts, expected } = call.cargo;
    const input = {
      position,
      payload: step.payload,
      ...parts,
      ...(step.shares && { config: { version: expected.config } }),
    };
    expect(letters).toMatchObject([{ input: step.transfers ? undefined : input }]);
  } else if (options.key === undefined) {
    expect(letters).toEqual([]);
  }
}

/** A call that made no item was refused, or shares the outcome of one with its key. */
function isRefusedOrJoined({ options: pool }: Scenario, history: History, call: Call) {
  const { options, outcome, position, step } = call;
  expect(startsOf(history, call)).toEqual([]);
  if (outcome.code === 'SKUA_QUEUE_FULL') {
    expect(pool.maxQueue ?? pool.maxQueueBytes).toBeDefined();
    return;
  }
  const first = items(history).findLast((item) => item.position < position && item.options.key === options.key);
  expect([options.key, first]).not.toContain(undefined);
  if (outcome.code === undefined) expect(outcome.position).toBe(first?.position);
  if (outcome.code === 'ABORT_ERR') expect(step.abortAfterMs).toBeDefined();
}

function keepsAffinity(history: History) {
  const lines = new Map<string, History['starts']>();
  for (const start of history.starts) {
    const { affinity, group } = history.calls[start.position].options;
    if (affinity !== undefined)
      lines.set(`${group} ${affinity}`, [...(lines.get(`${group} ${affinity}`) ?? []), start]);
  }
  for (const starts of lines.values()) {
    expect(starts).toEqual(starts.toSorted((a, b) => a.position - b.position || a.attempt - b.attempt));
    expect(new Set(starts.map(({ workerId }) => workerId)).size).toBe(1);
  }
}

function staysInItsGroup({ options: { threads } }: Scenario, history: History, call: Call) {
  for (const { workerId } of startsOf(history, call)) expect(workerId === threads).toBe(call.options.group === 'side');
}

function countsTruly({ options: { maxDeadLetters = Infinity } }: Scenario, history: History) {
  const { stats, acks, redeliveries, deadLetters, droppedLetters } = history;
  const pushedOut = deadLetters.slice(0, Math.max(0, deadLetters.length - maxDeadLetters));
  expect(droppedLetters.map(({ id }) => id)).toEqual(pushedOut.map(({ id }) => id));
  expect(stats.completed + stats.failed).toBe(items(history).length);
  expect(stats).toMatchObject({
    queued: 0,
    running: 0,
    redelivered: redeliveries.length,
    deadLettered: deadLetters.length,
    deadLettersDropped: droppedLetters.length,
    staleAcks: acks.filter(({ accepted }) => !accepted).length,
  });
}

test('under any options and faults, each item settles once, with the outcome of its own current attempt', {
  timeout: process.env.SKUA_RUNS ? 0 : 600_000,
}, async () => {
  const holds = fc.asyncProperty(scenarios, async (scenario) => {
    const history = await play(scenario);
    for (const call of history.calls) {
      if (call.id === undefined) {
        isRefusedOrJoined(scenario, history, call);
        continue;
      }
      settlesWithItsOwnOutcome(scenario, history, call);
      hearsItsOwnProgress(call);
      isAckedOnce(history, call);
      isRedeliveredWithinItsAttempts(scenario, history, call);
      staysInItsGroup(scenario, history, call);
    }
    keepsAffinity(history);
    countsTruly(scenario, history);
  });
  const settings = propertySettings(RUNS);
  const limitMs = Math.min(settings.numRuns * MS_PER_RUN, LONGEST_TIMER_MS);
  await fc.assert(holds, { ...settings, plugins: [fc.interruptAfterTimeLimit(limitMs, { failOnInterrupt: true })] });
});

// Generated programs run on piscina and on skua/piscina, and must observe the same.
import { setImmediate as turn } from 'node:timers/promises';
import fc from 'fast-check';
import * as original from 'piscina';
import { expect, onTestFinished, test } from 'vitest';
import { fixturePath } from '../src/piscina/fixtures/start.js';
import * as layer from '../src/piscina/index.js';
import { Gate, until } from '../src/pool/fixtures/harness.js';
import { propertySettings } from './settings.js';

const filename = fixturePath('handlers.js');

function outcomeOf(promise) {
  const describe = (error) => (error instanceof Error ? [error.name, error.message, error.cause] : { thrown: error });
  return promise.then((value) => ({ value }), describe);
}

const value = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true });
const name = fc.constantFrom('default', 'later', 'promised', 'tell', 'countArguments', 'notAFunction', 'missing', null);

const call = fc.oneof(
  { weight: 4, arbitrary: fc.record({ kind: fc.constant('plain'), name, input: value }) },
  // piscina takes a thrown `null` for a success.
  fc.record({ kind: fc.constant('plain'), name: fc.constant('fail'), input: value.filter((input) => input !== null) }),
  fc.record({ kind: fc.constantFrom('move', 'transferList', 'otherFile'), input: fc.uint8Array() }),
  fc.record({ kind: fc.constantFrom('signal', 'abortedSignal'), input: value }),
  fc.record({
    kind: fc.constant('badOptions'),
    options: fc.oneof(
      fc.constantFrom(null, 1, 'name'),
      fc.dictionary(fc.constantFrom('name', 'filename', 'signal', 'transferList'), fc.constantFrom(1, true, null)),
    ),
  }),
);

async function observeCall({ move }, pool, { kind, name, input, options }) {
  if (kind === 'plain') return outcomeOf(pool.run(input, { name }));
  if (kind === 'badOptions') return outcomeOf(pool.run(0, options));
  if (kind === 'signal') return outcomeOf(pool.run(input, { signal: new AbortController().signal }));
  if (kind === 'abortedSignal') return outcomeOf(pool.run(input, { signal: AbortSignal.abort(input) }));
  const bytes = input.slice();
  const running =
    kind === 'otherFile'
      ? pool.run(bytes, { filename: fixturePath('moving.cjs'), name: 'moveBack' })
      : pool.run(...(kind === 'move' ? [move(bytes)] : [{ bytes }, { transferList: [bytes.buffer] }]));
  return [await outcomeOf(running), bytes.length];
}

test.each([
  ['one thread', () => ({ maxThreads: 1 })],
  ['two threads', () => ({ minThreads: 2, maxThreads: 2 })],
  ['tasks that share a thread', () => ({ maxThreads: 1, concurrentTasksPerWorker: 3 })],
  ['a custom queue', (api) => ({ maxThreads: 1, taskQueue: new api.FixedQueue() })],
])('calls have the same outcomes and messages with %s', async (_, optionsFor) => {
  const sides = [original, layer].map((api) => ({ api, pool: new api.Piscina({ filename, ...optionsFor(api) }) }));
  onTestFinished(() => Promise.all(sides.map(({ pool }) => pool.destroy())));

  async function observe({ api, pool }, calls) {
    const before = pool.completed;
    const messages = [];
    pool.removeAllListeners('message').on('message', (message) => messages.push(fc.stringify(message)));
    const outcomes = await Promise.all(calls.map((each) => observeCall(api, pool, each)));
    await until(() => messages.length >= calls.filter((each) => each.name === 'tell').length);
    return { outcomes, messages: messages.sort(), completed: pool.completed - before, queueSize: pool.queueSize };
  }

  await fc.assert(
    fc.asyncProperty(fc.array(call, { maxLength: 12 }), async (calls) => {
      const [expected, actual] = await Promise.all(sides.map((side) => observe(side, calls)));
      expect(actual).toEqual(expected);
    }),
    propertySettings(50),
  );
});

const step = fc.oneof(
  { weight: 5, arbitrary: fc.record({ kind: fc.constant('run'), crashes: fc.nat(5).map((roll) => roll === 5) }) },
  { weight: 3, arbitrary: fc.record({ kind: fc.constantFrom('release', 'release', 'abort'), pick: fc.nat(7) }) },
);

const program = fc.record({
  threads: fc.integer({ min: 1, max: 2 }),
  // piscina leaves abortable tasks out of `maxQueue` and `needsDrain`, so no program has both.
  limit: fc.constantFrom('abortable', 'abortable', 0, 1, 2, 'auto', Infinity),
  customQueue: fc.boolean(),
  steps: fc.array(step, { minLength: 4, maxLength: 12, size: 'max' }),
  ending: fc.constantFrom('close', 'force', 'destroy'),
});

/** Every task waits at a gate of its own, so the state after each step does not depend on timing. */
async function observeProgram(api, { threads, limit, customQueue, steps, ending }) {
  const abortable = limit === 'abortable';
  const pool = new api.Piscina({
    filename,
    name: 'hold',
    minThreads: threads,
    maxThreads: threads,
    stricterFIFO: true,
    ...(abortable ? {} : { maxQueue: limit }),
    ...(customQueue ? { taskQueue: new api.FixedQueue() } : {}),
  });
  const events = { workerCreate: 0, workerDestroy: 0, close: 0, error: 0 };
  for (const event of Object.keys(events)) pool.on(event, () => events[event]++);
  const tasks = [];
  const unsettled = () => tasks.filter((task) => task.outcome === undefined);
  const running = () => unsettled().filter((task) => task.gate.arrivals > 0);
  const states = [];

  function run(crashes) {
    const task = { gate: new Gate(), controller: new AbortController(), outcome: undefined };
    const input = { gateId: task.gate.id, exitCode: crashes ? 9 : undefined };
    const result = pool
      .run(input, abortable ? { signal: task.controller.signal } : {})
      .then((id) => id === input.gateId);
    task.settled = outcomeOf(result).then((outcome) => Object.assign(task, { outcome }));
    tasks.push(task);
  }

  async function recordState() {
    await turn();
    await until(() => events.workerCreate - events.workerDestroy === threads);
    await until(() => running().length === Math.min(unsettled().length, threads));
    await turn();
    const { queueSize, idleThreads, completed, needsDrain } = pool;
    const progress = tasks.map(({ gate, outcome }) => [gate.arrivals, outcome]);
    states.push({ progress, queueSize, idleThreads, completed, threads: pool.threads.length });
    if (!abortable) states.push({ needsDrain });
  }

  try {
    for (const { kind, crashes, pick } of steps) {
      const choices = kind === 'abort' && abortable ? unsettled() : running();
      const task = choices[pick % choices.length];
      if (kind === 'run') run(crashes);
      else if (kind === 'abort' && abortable) task?.controller.abort('no longer wanted');
      else task?.gate.open();
      await task?.settled;
      await recordState();
    }
    // Once it closes, piscina replaces no thread, and would wait for `closeTimeout` after a crash.
    const mayCrash = steps.some(({ crashes }) => crashes);
    const ended =
      ending === 'destroy' || (mayCrash && ending === 'close')
        ? pool.destroy()
        : pool.close({ force: ending === 'force' });
    run(false);
    await turn();
    for (const { gate } of tasks) gate.open();
    await Promise.all([ended, ...tasks.map((task) => task.settled)]);
    return { states, outcomes: tasks.map((task) => task.outcome), events: { ...events }, threads: pool.threads.length };
  } finally {
    await pool.destroy();
  }
}

test('programs of runs, aborts, crashes and closing pass through the same states', async () => {
  await fc.assert(
    fc.asyncProperty(program, async (generated) => {
      const [expected, actual] = await Promise.all([original, layer].map((api) => observeProgram(api, generated)));
      expect(actual).toEqual(expected);
    }),
    propertySettings(15),
  );
}, 600_000);

test('FixedQueue and ArrayTaskQueue give out the same tasks as an array does', () => {
  const move = fc.tuple(fc.constantFrom('push', 'push', 'unshift', 'shift', 'remove'), fc.integer({ min: 1, max: 40 }));
  fc.assert(
    fc.property(fc.array(move), fc.constantFrom(layer.FixedQueue, layer.ArrayTaskQueue), (moves, Queue) => {
      const queue = new Queue();
      const model = [];
      let made = 0;
      for (const [method, count] of moves) {
        for (let repeat = 0; repeat < count; repeat++) {
          if (method === 'shift') expect(queue.shift()).toBe(model.shift() ?? null);
          else if (method === 'remove') queue.remove(model.splice(count % (model.length + 1), 1)[0] ?? {});
          else for (const list of [queue, model]) list[method](made);
          made++;
        }
        expect(queue.size).toBe(model.length);
      }
      expect(model.map(() => queue.shift())).toEqual(model);
    }),
    propertySettings(200),
  );
});

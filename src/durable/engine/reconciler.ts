/** Asks a user's function again and again what has fallen behind, and submits a repair for each answer. */
import { describeError } from '../../api/errors.js';
import { check, checkValue, record } from '../../options/checks.js';
import { KEY } from '../options.js';
import type { ReconcileOptions, Repair } from '../types.js';
import { BackgroundLoop } from './background-loop.js';
import type { Engine } from './engine.js';

/** Repairs that are submitted before their acceptance is awaited, so that a long list is not all in memory twice. */
const REPAIRS_AT_ONCE = 1000;
const REPAIRS = check(
  'an array or another iterable of { key, input }',
  (value) => Symbol.iterator in Object(value) || Symbol.asyncIterator in Object(value),
);

export interface ReconcilerPlan extends Pick<ReconcileOptions, 'everyMs' | 'find'> {
  name: string;
  submit(repair: Repair): Promise<unknown>;
}

/** Starts passes that ask `find` what has fallen behind. A bad entry is reported and does not hold up the others. */
export function startReconciler(engine: Engine, { name, everyMs, find, submit }: ReconcilerPlan): { stop(): void } {
  let stopped = false;
  let dueAt = 0;

  function report(cause: unknown): void {
    if (!stopped) engine.report(new Error(`The reconciler "${name}" failed: ${describeError(cause)}`, { cause }));
  }

  async function submitChecked(repair: Repair): Promise<void> {
    checkValue('What find() gives', repair, record);
    checkValue('The key that find() gives', repair.key, KEY);
    await submit(repair);
  }

  async function pass(): Promise<void> {
    const submitted: Promise<void>[] = [];
    const found = await find();
    checkValue('What find() returns', found, REPAIRS);
    for await (const repair of found) {
      if (stopped) break;
      if (submitted.push(submitChecked(repair).catch(report)) === REPAIRS_AT_ONCE)
        await Promise.all(submitted.splice(0));
    }
    await Promise.all(submitted);
  }

  const loop = new BackgroundLoop(engine, async () => {
    // A loop takes a long wait in pieces.
    if (engine.clock.elapsed() < dueAt) return Math.max(1, dueAt - engine.clock.elapsed());
    await pass().catch(report);
    dueAt = engine.clock.elapsed() + everyMs;
    return everyMs;
  });
  return {
    stop() {
      stopped = true;
      void loop.stop();
    },
  };
}

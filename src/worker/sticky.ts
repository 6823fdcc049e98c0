/** Runs the pool's sticky broadcasts on a new thread, after `setup` and before the thread counts as loaded. */
import { describeError } from '../api/errors.js';
import { Decoder, Region } from '../codec/index.js';
import type { StickyCall } from '../codec/port-messages.js';
import { TaskContext } from './context.js';
import { forkInline } from './inline-fork.js';
import type { Tasks } from './tasks.js';

async function call({ task, payload, itemId }: StickyCall, workerId: number, tasks: Tasks): Promise<unknown> {
  const decoder = new Decoder();
  decoder.open(new Region(payload.bytes), 0, payload.externals);
  const input = decoder.next();
  const source = {
    aborted: false,
    signal: new AbortController().signal,
    fork: (name: string, childInput: unknown) => forkInline(tasks.byName(name), childInput, context),
    heartbeat() {},
    progress() {},
  };
  const context: TaskContext = new TaskContext(source, 1, itemId, workerId, decoder.next());
  const { run } = tasks.forItem(task);
  return run(input, context);
}

/** Rejects if the thread must not start. */
export async function runStickyCalls(
  calls: StickyCall[],
  workerId: number,
  tasks: Tasks,
  isHalted: () => boolean,
): Promise<void> {
  const mustSucceed = (sticky: StickyCall): Promise<unknown> =>
    call(sticky, workerId, tasks).catch((cause) => {
      throw new Error(`The sticky broadcast of "${sticky.task}" failed: ${describeError(cause)}`, { cause });
    });
  /** By task, a call whose replacement has not succeeded everywhere yet. It runs only if that fails here. */
  const fallbacks = new Map<string, StickyCall>();
  const latest = new Map(calls.map((sticky) => [sticky.task, sticky]));
  for (const sticky of calls) {
    if (isHalted()) return;
    if (sticky.isAwaited) {
      // The broadcast's own item gets this outcome, a failure too. A second run might undo a later broadcast.
      const outcome = call(sticky, workerId, tasks);
      const fallback = fallbacks.get(sticky.task);
      tasks.answer(sticky.task, sticky.itemId, outcome);
      fallbacks.delete(sticky.task);
      await outcome.catch(() => fallback && mustSucceed(fallback));
    } else if (latest.get(sticky.task) === sticky) {
      await mustSucceed(sticky);
    } else {
      fallbacks.set(sticky.task, sticky);
    }
  }
}

/** Runs the pool's sticky broadcasts on a new thread, after `setup` and before the thread counts as loaded. */
import { abortError, describeError } from '../api/errors.js';
import { NO_ITEM } from '../codec/channel-format.js';
import { Decoder, Region } from '../codec/index.js';
import type { StickyCall } from '../codec/port-messages.js';
import { TaskContext } from './context.js';
import { forkInline } from './inline-fork.js';
import type { Parts } from './parts.js';

type Needs = Pick<Parts, 'workerId' | 'tasks' | 'hostCalls'>;

async function call({ task, payload, itemId }: StickyCall, { workerId, tasks, hostCalls }: Needs): Promise<unknown> {
  const decoder = new Decoder();
  decoder.open(new Region(payload.bytes), 0, payload.externals);
  const input = decoder.next();
  // The call is in no slot, so the host's functions run in no caller's async context.
  const caller = { hint: 0, itemId: NO_ITEM, attempt: 1, ended: false, aborted: false, abortReason: abortError };
  const source = {
    host: hostCalls.functionsFor(caller, false),
    hostSync: hostCalls.functionsFor(caller, true),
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
export async function runStickyCalls(calls: StickyCall[], parts: Needs, isHalted: () => boolean): Promise<void> {
  const mustSucceed = (sticky: StickyCall): Promise<unknown> =>
    call(sticky, parts).catch((cause) => {
      throw new Error(`The sticky broadcast of "${sticky.task}" failed: ${describeError(cause)}`, { cause });
    });
  /** By task, a call whose replacement has not succeeded everywhere yet. It runs only if that fails here. */
  const fallbacks = new Map<string, StickyCall>();
  const latest = new Map(calls.map((sticky) => [sticky.task, sticky]));
  for (const sticky of calls) {
    if (isHalted()) return;
    if (sticky.isAwaited) {
      // The broadcast's own item gets this outcome, a failure too. A second run might undo a later broadcast.
      const outcome = call(sticky, parts);
      const fallback = fallbacks.get(sticky.task);
      parts.tasks.answer(sticky.task, sticky.itemId, outcome);
      fallbacks.delete(sticky.task);
      await outcome.catch(() => fallback && mustSucceed(fallback));
    } else if (latest.get(sticky.task) === sticky) {
      await mustSucceed(sticky);
    } else {
      fallbacks.set(sticky.task, sticky);
    }
  }
}

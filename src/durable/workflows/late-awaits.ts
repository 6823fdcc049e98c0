/**
 * Lets workflow code await a promise long after it has rejected.
 *
 * A workflow often starts a helper and awaits it some steps later. If the helper's step fails in between, Node would
 * report an unhandled rejection and end the process, again at every replay. So each promise that workflow code makes
 * gets a handler that does nothing. V8's promise hooks tell those promises from the host's, whose callbacks share the
 * microtask queue, and the hooks are on only while workflow code runs.
 */
import { promiseHooks } from 'node:v8';
import { nextTick, soon } from '../../platform/clock.js';

/** A mark on the promise itself, as `async_hooks` makes, because a `WeakSet` of them all slows a replay. */
const MADE_BY_WORKFLOW = Symbol('made by workflow code');
type Marked = Promise<unknown> & { [MADE_BY_WORKFLOW]?: true };

let withoutHandler: Promise<unknown>[] = [];
let inWorkflowCode = false;
let running = 0;
let removeHooks: (() => void) | undefined;

const HOOKS = {
  init(promise: Marked): void {
    if (!inWorkflowCode) return;
    promise[MADE_BY_WORKFLOW] = true;
    withoutHandler.push(promise);
  },
  // V8 names the promise that `then` returned, or the hidden one of an `await`, so the callback is its maker's code.
  before(promise: Marked): void {
    inWorkflowCode = promise[MADE_BY_WORKFLOW] === true;
  },
  after(): void {
    inWorkflowCode = false;
  },
};

function ignore(): void {}

/** Calls `enter`, which starts or resumes workflow code, and resolves when that code can go no further. */
export async function runWorkflowCode(enter: () => void): Promise<void> {
  if (running++ === 0) removeHooks = promiseHooks.createHook(HOOKS) as () => void;
  try {
    inWorkflowCode = true;
    enter();
  } finally {
    inWorkflowCode = false;
    // A tick that is queued from a microtask runs when no microtask is left, and before Node reports rejections.
    await new Promise<void>((resolve) => soon(() => nextTick(resolve)));
    if (--running === 0) removeHooks?.();
    for (const promise of withoutHandler) promise.catch(ignore);
    withoutHandler = [];
  }
}

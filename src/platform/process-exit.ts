/** Tells whoever has threads that the process is about to end because its event loop has run dry. */
import { Worker } from 'node:worker_threads';

const hooks = new Set<() => Generator<void>>();
let hasRunDry = false;
let isListening = false;

/** As a closure in `onNaturalExit`, this would keep the first hook, and so its pool, for ever. */
function noteRunDry(): void {
  hasRunDry = true;
}

function runHooks(): void {
  // `process.exit()` and an uncaught exception are meant to be prompt.
  if (!hasRunDry) return;
  const sleepWord = new Int32Array(new SharedArrayBuffer(4));
  let running = [...hooks].map((hook) => hook());
  for (;;) {
    running = running.filter((steps) => !steps.next().done);
    if (running.length === 0) return;
    Atomics.wait(sleepWord, 0, 0, 1);
  }
}

/**
 * Runs `hook` in the process's `exit` event, where the threads still run but the event loop does not. All hooks take
 * turns, with a short sleep between their steps. Work in `beforeExit` would make Node emit that event again. Returns
 * a function that removes the hook.
 */
export function onNaturalExit(worker: Worker, hook: () => Generator<void>): () => void {
  // A worker that shares the caller's thread could do nothing while this waits.
  if (!(worker instanceof Worker)) return () => {};
  if (!isListening) {
    isListening = true;
    process.on('exit', runHooks).on('beforeExit', noteRunDry);
  }
  hooks.add(hook);
  return () => hooks.delete(hook);
}

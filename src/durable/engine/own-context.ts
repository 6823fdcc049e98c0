/** Runs background work in an async context of its own, where no caller's `AsyncLocalStorage` values are seen. */
import { AsyncResource } from 'node:async_hooks';

/**
 * Calls `work` in an empty async context, which whatever it schedules inherits.
 *
 * Node has no call that leaves all contexts at once, and one saved at load time would be a request's if the package
 * were imported lazily. A resource keeps what it inherits under symbols, beside its two ids, so those are cleared.
 */
export function inOwnContext<Value>(work: () => Value): Value {
  const resource = new AsyncResource('skua.durable', { requireManualDestroy: true });
  for (const key of Object.getOwnPropertySymbols(resource)) {
    if (!key.description?.endsWith('async_id_symbol')) Reflect.set(resource, key, undefined);
  }
  try {
    return resource.runInAsyncScope(work);
  } finally {
    resource.emitDestroy();
  }
}

// A store for tests of an application: SQLite in memory, on the caller's thread and by the caller's clock.

import { SkuaError } from '../../../api/errors.js';
import type { Change, StoreSource } from '../contract.js';
import { connect, defaultDriver, findWasmDriver } from './driver.js';
import { Executor } from './executor.js';
import { storeOver } from './facade.js';
import { errorOf, type Method } from './protocol.js';
import { MIGRATIONS } from './schema.js';

/** Each `open` gives a new, empty store. A call has taken effect, and reported its changes, before its caller goes on. */
export function throwawayStore({ now }: { now(): number }): StoreSource {
  return {
    async open() {
      const connection = connect(':memory:', defaultDriver() === 'wasm' ? findWasmDriver() : undefined);
      connection.exec(MIGRATIONS.join(';'));
      connection.run('UPDATE store SET created_at = ?', [now()]);
      const executor = new Executor({ connection, path: 'in memory', now });
      const listeners = new Set<(change: Change) => void>();
      let closed = false;

      async function call(method: Method, args: unknown[]): Promise<unknown> {
        if (closed) throw new SkuaError('SKUA_CLOSED', 'The store is closed.');
        if (method === 'backup') throw new SkuaError('SKUA_INVALID_OPTION', "A test app's store has no file to copy.");
        const { replies, changes } = executor.answer([{ number: 0, method, args }]);
        // As with any other store, no listener runs in the middle of the code that made the call.
        await undefined;
        for (const change of changes) for (const listener of listeners) listener(change);
        if (replies[0].failure) throw errorOf(replies[0].failure);
        return replies[0].value;
      }

      async function close(): Promise<void> {
        if (!closed) connection.close();
        closed = true;
      }

      return storeOver({ call, close, listeners, keepAlive() {} }, executor.identity, now);
    },
  };
}

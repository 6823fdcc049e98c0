// Gives the contract's `Store` for anything that answers calls by name.

import { resolve } from 'node:path';
import { SkuaError } from '../../../api/errors.js';
import type { Change, Store } from '../contract.js';
import { idOf, nextRowNumber } from './ids.js';
import type { Identity, Method } from './protocol.js';

export interface Endpoint extends Pick<Store, 'keepAlive' | 'close'> {
  readonly listeners: Set<(change: Change) => void>;
  call(method: Method, args: unknown[]): Promise<unknown>;
}

export function storeOver(endpoint: Endpoint, { tag, lastId }: Identity, now: () => number): Store {
  const method = <Name extends Method>(name: Name) =>
    ((...args: unknown[]) => endpoint.call(name, args)) as Store[Name];
  const add = method('add');
  let lastRow = lastId;
  return {
    shared: false,
    renewEveryMs: Number.POSITIVE_INFINITY,
    newId() {
      lastRow = nextRowNumber(lastRow, now(), 'app');
      return idOf(lastRow, tag);
    },
    add(runs, options) {
      if (options?.client === undefined) return add(runs);
      const message = 'The option "client" needs a PostgreSQL store. A SQLite store cannot join your transaction.';
      return Promise.reject(new SkuaError('SKUA_INVALID_OPTION', message));
    },
    now: method('now'),
    claim: method('claim'),
    renew: method('renew'),
    ack: method('ack'),
    advance: method('advance'),
    post: method('post'),
    cancel: method('cancel'),
    revive: method('revive'),
    retry: method('retry'),
    discard: method('discard'),
    pause: method('pause'),
    get: method('get'),
    list: method('list'),
    events: method('events'),
    definitions: method('definitions'),
    define: method('define'),
    summary: method('summary'),
    prune: method('prune'),
    // Another process may write the copy, and has its own working directory.
    backup: (path) => method('backup')(resolve(path)),
    watch(listener) {
      endpoint.listeners.add(listener);
      return () => void endpoint.listeners.delete(listener);
    },
    keepAlive: (wanted) => endpoint.keepAlive(wanted),
    close: () => endpoint.close(),
  };
}

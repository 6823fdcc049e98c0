/** Finds the pool, the durable app and the store in whatever a user asks to have observed. */
import type { DeadLetters, PoolEvents, PoolStats } from '../api/pool-types.js';
import { DURABLE_EXTENSION, type DurableExtension } from '../durable/extension.js';
import type { DurableApp, DurableOperator } from '../durable/types.js';
import { isRecord, mustBe } from '../options/checks.js';
import { EXTENSION, type PoolExtension } from '../pool/extension.js';

/** A pool from `createPool`, whatever its tasks. */
export interface PoolSource {
  stats(): PoolStats;
  readonly deadLetters: DeadLetters;
}

/** What can be observed: a pool, an app from `openDurable`, or a store from `attach`. */
export type Source = PoolSource | DurableOperator;

type PoolListening = <Event extends keyof PoolEvents>(
  event: Event,
  listener: (...args: PoolEvents[Event]) => void,
) => unknown;

export type ObservedPool = PoolSource & { [EXTENSION]: PoolExtension; on: PoolListening; off: PoolListening };
export type ObservedApp = DurableApp & { [DURABLE_EXTENSION]: DurableExtension };

/** What a source is made of. An app has a `store`, and may have a `pool`. */
export interface Parts {
  pool?: ObservedPool;
  app?: ObservedApp;
  store?: DurableOperator;
}

export function partsOf(source: Source): Parts {
  const given: unknown = source;
  if (isRecord(given)) {
    if (EXTENSION in given) return { pool: source as ObservedPool };
    if (DURABLE_EXTENSION in given) {
      const app = source as ObservedApp;
      return { app, store: app, pool: app[DURABLE_EXTENSION].pool as ObservedPool | undefined };
    }
    if (typeof given.schedules === 'function') return { store: source as DurableOperator };
  }
  throw mustBe('The source', 'a pool, or what openDurable or attach has resolved to', source);
}

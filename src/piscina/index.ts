/** The entry `skua/piscina`. */
import { Piscina } from './piscina.js';

export { move } from './movable.js';
export { ArrayTaskQueue, FixedQueue } from './queues.js';
export { queueOptionsSymbol, transferableSymbol, valueSymbol } from './symbols.js';
export type * from './types.js';
export { Piscina, Piscina as default };

/** The version of piscina whose API this is. */
export const version = Piscina.version;
/** Whether this is one of a pool's threads. */
export const isWorkerThread = Piscina.isWorkerThread;
/** In a pool's thread, the pool's `workerData`. */
export const workerData = Piscina.workerData;

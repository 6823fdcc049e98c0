/** The entry `skua`: the pool, and what its callers need beside it. */
export type { Runnable, TaskFunctions } from './api/call-types.js';
export { type FailedAttempt, SkuaError, type SkuaErrorCode } from './api/errors.js';
export type * from './api/pool-types.js';
export { sharedArray, type TypedArrayClass } from './api/shared-array.js';
export type * from './api/task-types.js';
export { transfer } from './api/transfer.js';
export { lines } from './pool/parallel/lines/lines.js';
export { createPool, type Pool } from './pool/pool.js';

export { type FailedAttempt, SkuaError, type SkuaErrorCode } from './errors.js';
export { createPool, type Pool } from './pool/pool.js';
export type * from './pool/types.js';
export type * from './task-types.js';
export { transfer } from './transfer.js';

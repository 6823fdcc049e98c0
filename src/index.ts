export { type FailedAttempt, SkuaError, type SkuaErrorCode } from './errors.js';
export type * from './pool/types.js';
export type * from './task-types.js';

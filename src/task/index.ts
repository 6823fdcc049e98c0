/** The entry `skua/task`: what a task module imports, without the pool. */
export { SkuaError, type SkuaErrorCode } from '../api/errors.js';
export { retryAfter } from '../api/retry-after.js';
export type { TaskWrapper } from '../api/task-hooks.js';
export type { ForkHandle, TaskContext, Transfer, WorkerInfo } from '../api/task-types.js';
export { transfer } from '../api/transfer.js';
export { aroundTasks, currentTask } from './current-task.js';

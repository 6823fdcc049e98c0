/** The entry point `skua/durable`. */
export { type AttachOptions, attach, type DurableOptions, openDurable, type StoreLocation } from './api/open.js';
export { type NextRunsOptions, nextRuns } from './schedules/cron.js';
export type { RunState, StoreSource } from './store/contract.js';
export type * from './types.js';
export { versions } from './workflows/versions.js';

export { attach, type DurableOptions, openDurable, type StoreLocation } from './open.js';
export { type NextRunsOptions, nextRuns } from './schedules/cron.js';
export type { RunState, StoreSource } from './store.js';
export type * from './types.js';

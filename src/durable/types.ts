/** The public types of `skua/durable`. */
export type * from './types/app.js';
export type * from './types/dead-letters.js';
export type * from './types/runs.js';
export type * from './types/stats.js';
export type * from './types/submitting.js';
export type * from './types/triggers.js';
export type * from './types/workflows.js';

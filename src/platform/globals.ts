/**
 * Gives the runtime's own globals. Jest runs a program in a context of its own, where jsdom leaves out
 * `structuredClone` and many projects then fill it in with a JSON round trip.
 */
import { runInThisContext } from 'node:vm';

const runtime: typeof globalThis = runInThisContext('globalThis');

export const { structuredClone } = runtime;

/** The prototype of the plain objects that `structuredClone` makes. */
export const CLONED_OBJECT_PROTOTYPE: object = runtime.Object.prototype;

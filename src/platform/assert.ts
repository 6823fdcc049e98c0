/** States the invariants of skua's own code. Tests check them, and the build removes them. */

/**
 * Throws unless `condition` holds. The build drops each call together with its arguments, so a call must be a statement
 * of its own, and its arguments must have no effect that the program needs. It is not for checking users' input.
 */
export function assert(condition: unknown, message: string): asserts condition {
  if (!condition) throw new Error(`An invariant of skua is broken: ${message}`);
}

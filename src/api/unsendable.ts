/** Lets an object of skua's own, whose copy would be useless, tell the encoder why it must not be sent. */

/**
 * The key of that reason. The encoder looks for it only on an instance of a class with a `Symbol.toStringTag`, so
 * ordinary values pay nothing. It is registered, because the object may come from another copy of the package.
 */
export const UNSENDABLE = Symbol.for('skua.unsendable');

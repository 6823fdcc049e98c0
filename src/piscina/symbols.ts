/** The symbols that piscina exports. They have its registry keys, so that an object made for one package works with both. */

/** The key of what a movable object gives up: one transferable, or an array of them. */
export const transferableSymbol: unique symbol = Symbol.for('Piscina.transferable');
/** The key of what the other side receives in place of a movable object. */
export const valueSymbol: unique symbol = Symbol.for('Piscina.valueOf');
/** The key under which an input carries data for a custom `taskQueue` or `loadBalancer`. */
export const queueOptionsSymbol: unique symbol = Symbol.for('Piscina.queueOptions');

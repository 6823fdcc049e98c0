/** The date, as stored work sees it. A clone is made by the real `Date`, even where a test runner has frozen the global one. */
import { structuredClone } from './globals.js';

/** Milliseconds since 1970. */
export const wallClock: () => number = (structuredClone(new Date(0)).constructor as DateConstructor).now;

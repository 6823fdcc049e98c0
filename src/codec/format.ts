// The tags and limits of the byte format in which values travel between threads.
//
// A value is a tag byte and then its body. Nothing is aligned, and numbers are little-endian. A `count` is one byte
// below LONG_COUNT, or LONG_COUNT and a uint32. `properties` are pairs of a string and a value, closed by END.
//
// These bytes are also the stored format (stored.ts): tags and table entries may be added, never changed. A stored value
// holds no EXTERNAL, HANDLE, SHAPED, TEXT_BLOCK or SUBSTRING.

export const UNDEFINED = 0;
export const NULL = 1;
export const FALSE = 2;
export const TRUE = 3;
/** int32 */
export const INT = 4;
/** float64 */
export const DOUBLE = 5;
/** count, one byte a character */
export const LATIN1 = 6;
/** count, two bytes a code unit */
export const UTF16 = 7;
/** count (1 if negative), the magnitude as a hexadecimal string */
export const BIGINT = 8;
/** count: an earlier object of this value, numbered in the order in which they began */
export const REFERENCE = 9;
/** count: an index into the externals */
export const EXTERNAL = 10;
/** properties */
export const OBJECT = 11;
/** count (an index into the shape table), one value for each key of that shape */
export const SHAPED = 12;
/** count, values */
export const ARRAY = 13;
/** properties: an object with so many that it is best built as a hash table */
export const DICTIONARY = 14;
/** count, float64s */
export const DOUBLE_ARRAY = 15;
/** count (the length), properties: an array with holes or named properties */
export const KEYED_ARRAY = 16;
/** pairs of values, END */
export const MAP = 17;
/** values, END */
export const SET = 18;
/** a number */
export const DATE = 19;
/** two strings: source and flags */
export const REGEXP = 20;
/** a primitive */
export const BOXED = 21;
/** count (an index into ERROR_CLASSES), a DOMException's message and name, hidden properties, enumerable properties */
export const ERROR = 22;
/** count, the maximum length or undefined, bytes */
export const ARRAY_BUFFER = 23;
/** count (an index into VIEW_CLASSES), the buffer, the byte offset, the length or undefined if it follows the buffer's */
export const VIEW = 24;
/** count, bytes: a Buffer without the rest of the memory that it was cut from */
export const BUFFER = 25;
export const END = 26;
/** count, then for each TEXTS_JOINED strings: all of them as one string, and a byte for the length of each */
export const TEXT_ARRAY = 27;
/** a string that holds the characters of the SUBSTRINGs to come, then the first of those */
export const TEXT_BLOCK = 28;
/** a byte: a string made of that many of the next characters of the latest TEXT_BLOCK */
export const SUBSTRING = 29;
/** a number: the id of a handle (handles.ts) */
export const HANDLE = 30;

/** Added to the first tag of a value that holds a REFERENCE. Only then does the decoder keep a list of its objects. */
export const LINKED = 128;
export const LONG_COUNT = 255;
export const TEXTS_JOINED = 32;

/** How deep objects may nest. Both directions recurse, and this many levels fit the main thread's stack. */
export const MAX_DEPTH = 1024;
/** The largest encoded size: 1 GiB. */
export const MAX_BYTES = 1073741824;
/** How many objects one value may hold. The Map that tracks their identity takes no more than 2 ** 24. */
export const MAX_OBJECTS = 16000000;

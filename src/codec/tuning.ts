// The codec's thresholds, which change speed and memory but never a value. They stand in a module without imports,
// because only then does the bundler inline them.

// Encoding

export const FIRST_SCRATCH_BYTES = 1024;
/** A larger scratch buffer is only held weakly between values. */
export const KEPT_SCRATCH_BYTES = 262144;
/** Text and bytes of at least this size skip the scratch buffer and are copied once, by `writeTo`. */
export const BORROW_BYTES = 192;
/** From this size on, moving a copy of binary data through a port costs the receiver less than copying it once more. */
export const MOVED_COPY_BYTES = 131072;
/** Up to this size, copying a transferred input twice costs less than the two wake-ups that moving it by port takes. */
export const COPIED_INPUT_BYTES = 524288;
/** A transferred result needs no wake-up of its own, so a copy beats its message only up to this size. */
export const COPIED_RESULT_BYTES = 16384;
/** Up to this length, a loop over a string's characters is faster than a native call. */
export const SHORT_ENCODED_TEXT = 24;
/** The first strings of a value are written by themselves, until they have cost about as much as a text block does. */
export const BYTES_BEFORE_BLOCKS = 40;
/** A string that is cut from a text block keeps the whole block alive, so blocks are small. */
export const BLOCK_CHARACTERS = 2048;
/** Up to this many objects, searching a list is faster than hashing. */
export const FEW_OBJECTS = 128;
/** Up to this many objects, a loop searches the list faster than `indexOf`, which compares several at a time. */
export const LOOPED_OBJECTS = 24;
/** Searching a long list this often costs about as much as hashing all of it again, to look numbers up. */
export const FEW_REFERENCES = 128;
/** Up to this length, listing an array's keys costs less than listing its values. */
export const SHORT_ARRAY = 8;
/** From this length on, listing an array's values costs more than asking `inspect` about its keys. */
export const LONG_ARRAY = 192;
/** V8 turns an object into a hash table when it is given about this many computed keys. */
export const MANY_KEYS = 20;

// Decoding

/** Up to this length, building a string in JavaScript is faster than a native call, and V8 keeps the result flat. */
export const SHORT_DECODED_TEXT = 12;
/** A stored value has no text blocks. After this many of its longer strings, one native call reads a page of them. */
export const STRINGS_BEFORE_PAGES = 8;
/** A string that is cut from a page keeps the whole page alive, so pages are small. */
export const PAGE_BYTES = 1024;
/** The longest string that is cut from a page. */
export const PAGED_TEXT = 128;

// Shapes

/** How often a shape is used before code is generated for it. */
export const HOT = 64;
/** How many objects of one shape must come in a row at one place before the next is expected to have that shape. */
export const STREAK = 3;
export const MAX_KEYS = 128;
export const MAX_KEY_CHARACTERS = 2048;
export const BUCKETS = 256;
export const MAX_SHAPES_PER_BUCKET = 8;
/** A list of keys enters the table once it has come this often, which the keys of a dictionary never do. */
export const SIGHTINGS = 8;
/** A bucket counts the sightings of one list of keys at a time, and turns to another after this many other lists. */
export const CANDIDATE_MISSES = 32;

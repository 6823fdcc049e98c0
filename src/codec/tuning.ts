// Thresholds, which change speed and memory but never a value. They stand in a module without imports,
// because only then does the bundler inline them.

// Encoding

export const FIRST_SCRATCH_BYTES = 1024;
/** A larger scratch is only held weakly between values. */
export const KEPT_SCRATCH_BYTES = 262144;
/** From here on, text and bytes skip the scratch and are copied once, by `writeTo`. */
export const BORROW_BYTES = 192;
/** Up to here a loop over the characters beats a native call. */
export const SHORT_ENCODED_TEXT = 24;
/** Up to here a scan beats a Map. */
export const FEW_OBJECTS = 64;
/** From this length on, listing an array's values costs more than asking `inspect` about its keys. */
export const LONG_ARRAY = 192;
/** V8 turns an object into a hash table when it is given about this many computed keys. */
export const MANY_KEYS = 20;

// Decoding

/** Up to here, building a string in JavaScript beats a native call, and V8 keeps the result flat. */
export const SHORT_DECODED_TEXT = 12;
/** Once a value has had this many longer strings, they are cut from pages of text: one native call serves many. */
export const STRINGS_BEFORE_PAGES = 8;
/** A string that is cut from a page keeps all of it alive, so pages are small. */
export const PAGE_BYTES = 1024;
export const PAGED_TEXT = 128;

// Shapes

/** Uses of a shape before code is generated for it. */
export const HOT = 64;
export const MAX_KEYS = 128;
export const MAX_KEY_CHARACTERS = 2048;
export const BUCKETS = 256;
export const MAX_SHAPES_PER_BUCKET = 8;
/** Keys enter the table once they have come this often, which a dictionary's never do. */
export const SIGHTINGS = 8;
/** A candidate gives up its place after this many other key lists wanted it. */
export const PATIENCE = 32;

// The flags that say how the encoder is writing the current value.

/** Binary data will not change before the output is written, so it need not be copied until then. */
export const BORROW = 1;
/** Parts that are uncloneable are left out. It holds inside every error. */
export const SKIP_UNCLONEABLE = 2;
/** Parts that are too large are left out. */
export const SKIP_TOO_LARGE = 4;
/** Large binary data is copied at once into an ArrayBuffer of its own, which becomes an external. */
export const COPY_TO_EXTERNALS = 8;
/** Set by the walk once it has written a reference. */
export const HAS_REFERENCES = 16;
/** Any object may be a shared value, which has a handle. */
export const FIND_SHARED = 32;

// The codec copies values between threads and into stores, by way of bytes.
// docs/reference/values.md says what survives a copy.

export { Decoder } from './decoder.js';
export { Encoder, encodeFailure } from './encoder.js';
export { copyBytes, Region } from './region.js';
export { SHAPE_TABLE_BYTES, ShapeReader, ShapeWriter } from './shape-table.js';
export { deserialize, serialize, serializeFailure } from './stored.js';

/** Chooses how the objects in a call's transfer list travel, and encodes its input to suit. */
import { isSmallTransfer } from '../../codec/detach.js';
import type { Encoder } from '../../codec/index.js';
import { COPIED_INPUT_BYTES } from '../../codec/tuning.js';
import { types } from '../../platform/builtins.js';
import type { Extras } from '../items/item.js';

export function encodeWithTransfer(extras: Extras, encoder: Encoder, input: unknown, list: readonly object[]): void {
  if (isSmallTransfer(list, COPIED_INPUT_BYTES)) {
    extras.transfer = 'copied';
    encoder.encodeWhole(input, list);
    return;
  }
  extras.transfer = 'moved';
  // Moved buffers take no encoded bytes, but wait in memory all the same.
  for (const object of list) if (types.isArrayBuffer(object)) extras.movedBytes += object.byteLength;
  encoder.encode(input, list);
}

/** Chooses how the objects in a call's transfer list travel, and encodes its input to suit. */
import { SkuaError } from '../../api/errors.js';
import { isSmallTransfer } from '../../codec/detach.js';
import type { Encoder } from '../../codec/index.js';
import { refusedByPort } from '../../codec/port-payload.js';
import { COPIED_INPUT_BYTES } from '../../codec/tuning.js';
import { types } from '../../platform/builtins.js';
import type { Inputs, StoredInput } from '../items/inputs.js';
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

/** Takes the objects in the list from the caller. If Node refuses one, the error says which. */
export function storeMoved(inputs: Inputs, encoder: Encoder, list: readonly object[]): StoredInput {
  try {
    return inputs.store(encoder, new Set(list).size);
  } catch (error) {
    throw error instanceof SkuaError ? refusedByPort('input', error.cause, list) : error;
  }
}

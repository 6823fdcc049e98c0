// A handle is a number that stands in encoded bytes for something that the reading thread has been sent once already:
// a SharedArrayBuffer, or a value that was given to `pool.share`.

export interface Handle {
  readonly id: number;
}

/** Tells an encoder which objects travel as handles. */
export interface HandleFinder {
  /** While this is false, the encoder saves itself a call to `ofValue` for every object. */
  readonly hasValues: boolean;
  ofValue(value: object): Handle | undefined;
  ofBuffer(buffer: SharedArrayBuffer): Handle | undefined;
}

/** Gives a decoder what a handle stands for. It may use another decoder to do so. */
export type ResolveHandle = (id: number) => unknown;

/** Says on the error of a `reduce` over a file which of the file's bytes the failed call was given. */

/** Where some consecutive lines were read. */
export interface LineOrigin {
  path: string;
  /** The byte at which each line starts, and then the byte that follows the last. */
  bounds: number[];
}

/** The origin of the lines from `start` up to but not including `end`. */
export function sliceOrigin({ path, bounds }: LineOrigin, start: number, end: number): LineOrigin {
  return { path, bounds: bounds.slice(start, end + 1) };
}

/** What cannot take a property stays as it is. */
export function withFileRange(error: unknown, { path, bounds }: LineOrigin): unknown {
  if (typeof error !== 'object' || error === null) return error;
  const value = { path, start: bounds[0], end: bounds[bounds.length - 1] };
  Reflect.defineProperty(error, 'fileRange', { value, enumerable: true, writable: true, configurable: true });
  return error;
}

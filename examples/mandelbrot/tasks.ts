import type { Range } from 'skua';

export interface Picture {
  width: number;
  height: number;
  /** Red, green and blue for each pixel, row by row, in shared memory. */
  pixels: Uint8Array;
}

const VIEW = { centerX: -0.7, centerY: 0, width: 3.3 };
const MAX_ITERATIONS = 500;
/** Far beyond the 2 that proves an escape, because that makes the shading smooth. */
const ESCAPE_RADIUS = 256;

/**
 * Paints the rows from `start` to `end`. Those through the middle of the set cost many times more than those at the
 * edge. A rerun is safe: a pixel depends on its position alone, and is written once.
 */
export function paintRows({ start, end, input: { width, height, pixels } }: Range<Picture>): void {
  const scale = VIEW.width / width;
  for (let row = start; row < end; row++) {
    for (let column = 0; column < width; column++) {
      const time = escapeTime(VIEW.centerX + (column - width / 2) * scale, VIEW.centerY + (row - height / 2) * scale);
      const glow = time === undefined ? 0 : 1 - Math.exp(-time / 24);
      const at = (row * width + column) * 3;
      pixels[at] = 255 * glow ** 2.2;
      pixels[at + 1] = 245 * glow ** 1.2;
      pixels[at + 2] = 235 * glow ** 0.55;
    }
  }
}

/** The iterations until the point escapes, with a fraction; `undefined` if it belongs to the set. */
function escapeTime(real: number, imaginary: number): number | undefined {
  let x = 0;
  let y = 0;
  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    const squared = x * x + y * y;
    if (squared > ESCAPE_RADIUS ** 2) return Math.max(0, iteration - Math.log2(Math.log2(squared) / 2));
    const nextX = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = nextX;
  }
  return undefined;
}

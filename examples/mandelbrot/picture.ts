import type { Picture } from './tasks.js';

/** A black picture, three quarters as high as it is wide. */
export function blankPicture(width: number): Picture {
  const height = Math.ceil((width * 3) / 4);
  return { width, height, pixels: new Uint8Array(new SharedArrayBuffer(width * height * 3)) };
}

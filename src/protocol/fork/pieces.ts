/** Cuts a stretch of a range into the pieces on which a task is called. */

/** A stretch of a range that one worker takes, and calls the task on piece by piece. */
export interface Span {
  start: number;
  end: number;
  /** The least size of a piece. */
  grain: number;
  /** The largest, unless `grain` is larger. */
  cap: number;
}

/** Pieces shrink towards a span's end, so that the last of them never keeps the other workers waiting long. */
const SHARE_OF_REST = 8;

/** Where the piece from `start` ends. Both sides compute it, so a piece's ordinal is enough to name it after a crash. */
export function pieceEnd({ end, grain, cap }: Span, start: number): number {
  const size = Math.max(grain, Math.min(cap, Math.ceil((end - start) / SHARE_OF_REST)));
  return end - (start + size) < grain ? end : start + size;
}

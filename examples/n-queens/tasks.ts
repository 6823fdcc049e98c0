import type { TaskContext } from 'skua';
import { type Board, countSerially, nextBoards } from './board.js';

/** With no more rows than this to fill, a search takes a few microseconds. */
const SERIAL_ROWS = 9;

/** Counts the ways to complete `board`. Subtrees differ wildly in size, and idle workers steal whatever is left. */
export function queens(board: Board, ctx: TaskContext<typeof import('./tasks.js')>): number {
  if (board.size - board.row <= SERIAL_ROWS) return countSerially(board);
  const children = nextBoards(board).map((next) => ctx.fork('queens', next));
  // Thieves take the oldest children, so the newest are joined first.
  return children.reduceRight((count, child) => count + child.join(), 0);
}

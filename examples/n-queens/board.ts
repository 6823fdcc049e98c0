/** A board filled row by row. The masks have a bit for each square of the next row that a queen attacks. */
export interface Board {
  size: number;
  row: number;
  columns: number;
  rising: number;
  falling: number;
}

export function emptyBoard(size: number): Board {
  return { size, row: 0, columns: 0, rising: 0, falling: 0 };
}

/** Every board that has one more queen. */
export function nextBoards({ size, row, columns, rising, falling }: Board): Board[] {
  const boards: Board[] = [];
  for (let free = ~(columns | rising | falling) & ((1 << size) - 1); free !== 0; free &= free - 1) {
    const queen = free & -free;
    boards.push({
      size,
      row: row + 1,
      columns: columns | queen,
      rising: (rising | queen) << 1,
      falling: (falling | queen) >> 1,
    });
  }
  return boards;
}

/** The ways to complete a board, counted on this thread and without allocating. */
export function countSerially({ size, columns, rising, falling }: Board): number {
  return completions((1 << size) - 1, columns, rising, falling);
}

function completions(full: number, columns: number, rising: number, falling: number): number {
  if (columns === full) return 1;
  let count = 0;
  for (let free = ~(columns | rising | falling) & full; free !== 0; free &= free - 1) {
    const queen = free & -free;
    count += completions(full, columns | queen, (rising | queen) << 1, (falling | queen) >> 1);
  }
  return count;
}

/** Allocates the shared bytes that hold the encoded inputs of one lane's items. */
import { ALIGNMENT } from './layout.js';

export const NO_ROOM = -1;

/** Blocks of order `n` are `2 ** n` bytes. */
function orderOf(size: number): number {
  return 32 - Math.clz32(Math.max(size, ALIGNMENT) - 1);
}

/**
 * Only the coordinator uses an arena, and its free lists are not shared, so no dying thread can damage them.
 *
 * It is a buddy allocator, so that a long item pins only its own block. Blocks merge only when a request fails:
 * steady traffic then costs one pop and one push for each item, and keeps reusing the same few pages.
 */
export class Arena {
  private readonly freeBlocks: number[][];
  private freedSinceMerge = false;

  constructor(size: number) {
    this.freeBlocks = Array.from({ length: orderOf(size) + 1 }, (): number[] => []);
    this.freeBlocks[orderOf(size)].push(0);
  }

  /** The offset of a block of at least `size` bytes, or `NO_ROOM`. */
  allocate(size: number): number {
    const offset = this.take(orderOf(size));
    if (offset !== NO_ROOM || !this.freedSinceMerge) return offset;
    this.merge();
    return this.take(orderOf(size));
  }

  free(offset: number, size: number): void {
    this.freeBlocks[orderOf(size)].push(offset);
    this.freedSinceMerge = true;
  }

  freeBytes(): number {
    return this.freeBlocks.reduce((sum, blocks, order) => sum + blocks.length * 2 ** order, 0);
  }

  private take(order: number): number {
    if (order >= this.freeBlocks.length) return NO_ROOM;
    const blocks = this.freeBlocks[order];
    if (blocks.length > 0) return blocks.pop() as number;
    const larger = this.take(order + 1);
    if (larger !== NO_ROOM) blocks.push(larger + (1 << order));
    return larger;
  }

  private merge(): void {
    this.freedSinceMerge = false;
    for (let order = 0; order < this.freeBlocks.length - 1; order++) {
      const blocks = Int32Array.from(this.freeBlocks[order]).sort();
      const unmerged: number[] = [];
      for (let index = 0; index < blocks.length; index++) {
        if ((blocks[index] ^ (1 << order)) === blocks[index + 1]) this.freeBlocks[order + 1].push(blocks[index++]);
        else unmerged.push(blocks[index]);
      }
      this.freeBlocks[order] = unmerged;
    }
  }
}

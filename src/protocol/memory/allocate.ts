/** Allocates the large tables of shared memory, most of whose pages are never touched. */

/** Below this, the allocator's own heap does no harm. */
const SMALL_BYTES = 128 * 1024;
/**
 * glibc maps a block this large afresh, and unmaps it when it is freed. One that is smaller may come from its heap,
 * where every page is cleared, and so made resident, and where it stays resident after the pool has gone.
 */
const ALWAYS_MAPPED_BYTES = 32 * 2 ** 20;

/** The buffer may be longer than `bytes`, so views on it need a length of their own. */
export function allocateShared(bytes: number): SharedArrayBuffer {
  return new SharedArrayBuffer(bytes < SMALL_BYTES ? bytes : Math.max(bytes, ALWAYS_MAPPED_BYTES));
}

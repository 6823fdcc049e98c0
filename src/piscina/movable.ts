/** Implements `Piscina.move`, the mark on a value that is to be transferred. */
import type { MessagePort } from 'node:worker_threads';
import { transferableSymbol, valueSymbol } from './symbols.js';
import type { Transferable } from './types.js';

const MOVABLE = Symbol('Piscina.kMovable');

// This and `markMovable` are exported for piscina's own suite, which imports them.
export function isTransferable(value: unknown): value is Transferable {
  return typeof value === 'object' && value !== null && transferableSymbol in value && valueSymbol in value;
}

export function markMovable(value: object): void {
  Object.defineProperty(value, MOVABLE, { value: true, configurable: true, writable: true });
}

/** The mark is known by its description, since a task file may take `move` from another copy, or from piscina itself. */
export function isMovable(value: unknown): value is Transferable {
  return (
    isTransferable(value) && Object.getOwnPropertySymbols(value).some((key) => key.description === MOVABLE.description)
  );
}

export function transferListOf(movable: Transferable): object[] {
  return [movable[transferableSymbol]].flat();
}

/** Marks an input or a result as one to transfer instead of copy. A view gives up its whole buffer. */
export function move(value: object): Transferable | ArrayBuffer | ArrayBufferView | MessagePort {
  if (typeof value !== 'object' || value === null) return value;
  const movable = isTransferable(value)
    ? value
    : { [transferableSymbol]: ArrayBuffer.isView(value) ? value.buffer : value, [valueSymbol]: value };
  markMovable(movable);
  return movable;
}

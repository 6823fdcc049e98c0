import { move } from 'piscina';

export function handBack(buffer: ArrayBuffer): unknown {
  return move(buffer);
}

import { transfer } from 'skua';

export function handBack(buffer: ArrayBuffer): unknown {
  return transfer(buffer, [buffer]);
}

import { createHash } from 'node:crypto';
import { transfer } from 'skua';

/** Its first attempt ends the thread, so a result proves a redelivery. */
export function digest(text, ctx) {
  if (ctx.attempt === 1) process.exit(1);
  return createHash('sha256').update(text).digest('hex').slice(0, 8);
}

export function square(value) {
  return value * value;
}

export function zeros(size) {
  const bytes = new Uint8Array(size);
  return transfer(bytes, [bytes.buffer]);
}

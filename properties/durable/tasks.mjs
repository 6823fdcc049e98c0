import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const note = ({ key }, what = '') => appendFileSync(process.env.JOURNAL, `${key} ${what}\n`);

export async function work({ value, ms, fails }, context) {
  note(context);
  if (ms) await sleep(ms);
  if (fails) throw new Error('failed');
  return value;
}

export function undo({ input, result }, context) {
  note(context, input.value === result ? 'undo' : 'mismatch');
}

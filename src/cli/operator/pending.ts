/** Words what keeps a pending job or instance from starting. */
import type { Status } from '../../durable/index.js';
import { formatTime } from './output.js';

/** Each follows "waits for". Work that is due and not paused has none: it waits only for its turn. */
export function holdsOn({ name, paused, dueAt = 0 }: Status): string[] {
  return [...(paused ? [`paused task ${name}`] : []), ...(dueAt > Date.now() ? [`due time ${formatTime(dueAt)}`] : [])];
}

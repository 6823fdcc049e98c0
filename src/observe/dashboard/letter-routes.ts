import type { DeadLetter, DeadLetters } from '../../api/pool-types.js';
import type { DurableDeadLetter, DurableDeadLetters } from '../../durable/types.js';
import { valueInBrief, valueInFull } from '../values.js';
import { insist, PAGE_SIZE, pageOf, type Routes } from './routes.js';
import type { LetterRow } from './wire.js';

const ATTEMPTS_SHOWN = 10;
const GONE = 'That is no longer a dead letter.';

function rowOf({ id, input, attempts, ...rest }: DeadLetter | DurableDeadLetter): LetterRow {
  return {
    ...rest,
    id: String(id),
    input: valueInFull(input),
    attempts: attempts.slice(-ATTEMPTS_SHOWN).map(({ reason, cause }) => ({ reason, brief: valueInBrief(cause) })),
    attemptCount: attempts.length,
    error: valueInFull(attempts.at(-1)?.cause),
  };
}

export function storeLetterRoutes(letters: DurableDeadLetters): Routes {
  return {
    'GET /api/dead-letters': async ({ query: { after } }) =>
      pageOf(await letters.list({ order: 'newest', limit: PAGE_SIZE + 1, after }), rowOf, ({ id }) => id),
    'POST /api/dead-letters/:id/replay': ({ id }) => letters.replay(id, { wait: false }),
    'POST /api/dead-letters/:id/discard': ({ id }) => insist(letters.discard(id), GONE),
  };
}

export function poolLetterRoutes(letters: DeadLetters): Routes {
  return {
    'GET /api/dead-letters': ({ query: { after = Infinity } }) => {
      const older = letters.list().filter(({ id }) => id < Number(after));
      return pageOf(
        older.sort((a, b) => b.id - a.id),
        rowOf,
        ({ id }) => id,
      );
    },
    // A refusal has settled by the next microtask, and the task's own outcome cannot have. Nobody waits for that.
    'POST /api/dead-letters/:id/replay': async ({ id }) => {
      await Promise.race([letters.replay(Number(id)), undefined]);
    },
    'POST /api/dead-letters/:id/discard': ({ id }) => insist(letters.discard(Number(id)), GONE),
  };
}

/** The routes that list, replay and discard the dead letters of a store or of a plain pool. */
import type { DeadLetter, DeadLetters } from '../../api/pool-types.js';
import type { DurableDeadLetter, DurableOperator } from '../../durable/types.js';
import { valueInBrief, valueInFull } from '../values.js';
import { Refusal } from './http.js';
import { type Call, insist, PAGE_SIZE, pageOf, type Routes } from './routes.js';
import type { LetterPage, LetterRow } from './wire.js';

const ATTEMPTS_SHOWN = 10;
const GONE = 'That is no longer a dead letter.';

function rowOf({ id, input, attempts, ...rest }: DeadLetter | DurableDeadLetter): LetterRow {
  return {
    ...rest,
    id: String(id),
    input: valueInFull(input),
    inputInBrief: valueInBrief(input),
    attempts: attempts.slice(-ATTEMPTS_SHOWN).map(({ reason, cause }) => ({ reason, brief: valueInBrief(cause) })),
    attemptCount: attempts.length,
    error: valueInFull(attempts.at(-1)?.cause),
  };
}

/** A filter that is not understood must not turn into one that takes every letter. */
function filterOf({ task, ...others }: Call['body']): { task?: string } {
  if (Object.keys(others).length === 0 && (task === undefined || typeof task === 'string')) return { task };
  throw new Refusal(400, 'The request may have only a task, which is a name.');
}

export function storeLetterRoutes(store: DurableOperator): Routes {
  const letters = store.deadLetters;
  return {
    'GET /api/dead-letters': async ({ query: { after, task } }): Promise<LetterPage> => {
      const listed = await letters.list({ order: 'newest', limit: PAGE_SIZE + 1, after, task });
      const tasks = Object.entries((await store.stats()).tasks).filter(([, { deadLetters }]) => deadLetters > 0);
      const counts = tasks.map(([task, { deadLetters }]) => ({ task, count: deadLetters }));
      return { ...pageOf(listed, rowOf, ({ id }) => id), counts };
    },
    'POST /api/dead-letters/:id/replay': ({ id }) => letters.replay(id, { wait: false }),
    'POST /api/dead-letters/:id/discard': ({ id }) => insist(letters.discard(id), GONE),
    'POST /api/replay-all': async ({ body }) => ({ count: await letters.replayAll(filterOf(body)) }),
    'POST /api/discard-all': async ({ body }) => ({ count: await letters.discardAll(filterOf(body)) }),
  };
}

export function poolLetterRoutes(letters: DeadLetters): Routes {
  const matching = ({ task }: { task?: string }, all = letters.list()): DeadLetter[] =>
    all.filter((letter) => letter.task === (task ?? letter.task));
  // A refusal has settled by the next microtask, and the task's own outcome cannot have. Nobody waits for that.
  const replay = async (id: number): Promise<void> => void (await Promise.race([letters.replay(id), undefined]));
  return {
    'GET /api/dead-letters': ({ query: { after = Infinity, task } }): LetterPage => {
      const all = letters.list();
      const older = matching({ task }, all).filter(({ id }) => id < Number(after));
      const counts = new Map<string, number>();
      for (const letter of all) counts.set(letter.task, (counts.get(letter.task) ?? 0) + 1);
      older.sort((a, b) => b.id - a.id);
      return { ...pageOf(older, rowOf, ({ id }) => id), counts: [...counts].map(([task, count]) => ({ task, count })) };
    },
    'POST /api/dead-letters/:id/replay': ({ id }) => replay(Number(id)),
    'POST /api/dead-letters/:id/discard': ({ id }) => insist(letters.discard(Number(id)), GONE),
    'POST /api/replay-all': async ({ body }) => {
      const outcomes = await Promise.allSettled(matching(filterOf(body)).map(({ id }) => replay(id)));
      const refused = outcomes.filter((outcome) => outcome.status === 'rejected');
      const count = outcomes.length - refused.length;
      if (refused.length === 0) return { count };
      throw new Refusal(409, `Queued ${count} again, but not ${refused.length}: ${valueInBrief(refused[0].reason)}`);
    },
    'POST /api/discard-all': ({ body }) => ({
      count: matching(filterOf(body)).filter(({ id }) => letters.discard(id)).length,
    }),
  };
}

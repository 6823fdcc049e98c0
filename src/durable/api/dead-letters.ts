/** Lists, replays and discards the jobs and compensations that used up their attempts. */
import { SkuaError } from '../../api/errors.js';
import { serializeFailure } from '../../codec/index.js';
import { boolean, readOptions } from '../../options/checks.js';
import type { Gateway } from '../engine/gateway.js';
import { letterOf } from '../jobs/attempts.js';
import { NAME, PAGE_CHECKS } from '../options.js';
import { type AttemptState, readAttemptState, readValueOrError } from '../records.js';
import type { Run, Store } from '../store/contract.js';
import type { DurableDeadLetter, DurableDeadLetters } from '../types.js';
import { linesUpToRetry } from './history.js';
import { findRun, isPossibleId } from './status.js';

/** Inputs may be large, so a page's are not all asked for at once. */
const INPUTS_PER_READ = 25;
const LETTERS_AT_ONCE = 200;

/** A letter whose attempt state is damaged must still be listed, replayed and discarded. */
function attemptStateOf(run: Run): AttemptState {
  const attemptState = readValueOrError(run.attemptState);
  return attemptState instanceof Error
    ? readAttemptState(undefined)
    : ((attemptState as AttemptState) ?? readAttemptState(undefined));
}

function revivedAttemptState(run: Run, revivedAt: number): Uint8Array {
  // `ctx.attempt` goes on counting, and what has killed a process still runs alone.
  const last = attemptStateOf(run);
  const { starts, guilty } = last;
  const earlier = linesUpToRetry(run, last, revivedAt);
  return serializeFailure({
    ...readAttemptState(undefined),
    starts,
    guilty,
    revivedAt,
    earlier,
  } satisfies AttemptState);
}

/** The attempt state with which a failed run starts again. */
export async function freshAttempts(gateway: Gateway, run: Run): Promise<Uint8Array> {
  return revivedAttemptState(run, await gateway.call((store) => store.now()));
}

/** Applies `change` to each letter that is listed now, and counts those that it changed. */
async function changeAll(
  gateway: Gateway,
  task: string | undefined,
  change: (store: Store, letter: Run, now: number) => Promise<boolean>,
): Promise<number> {
  const now = await gateway.call((store) => store.now());
  const query = { kinds: ['job', 'step'], dead: true, name: task, order: 'oldest', limit: LETTERS_AT_ONCE } as const;
  let count = 0;
  for (let after: string | undefined; ; ) {
    const page = await gateway.call((store) => store.list({ ...query, after }));
    // Whoever asked cannot have seen a letter that came later.
    const seen = page.filter(({ finishedAt = now }) => finishedAt <= now);
    const changed = await Promise.all(seen.map((letter) => gateway.call((store) => change(store, letter, now))));
    count += changed.filter(Boolean).length;
    if (page.length < LETTERS_AT_ONCE) return count;
    after = page[page.length - 1].id;
  }
}

export interface DeadLettersHost {
  /** Throws if it has been closed. */
  gateway(): Gateway;
  resultOf(run: Run): Promise<unknown>;
  waitsByDefault: boolean;
}

export function createDeadLetters(host: DeadLettersHost): DurableDeadLetters {
  return {
    async list(page) {
      const gateway = host.gateway();
      const {
        task,
        order = 'oldest',
        limit = 100,
        after,
      } = readOptions('deadLetters.list', page, { ...PAGE_CHECKS, task: NAME });
      const listed = await gateway.call((store) =>
        store.list({ kinds: ['job', 'step'], dead: true, name: task, order, limit, after }),
      );
      const letters: DurableDeadLetter[] = [];
      for (let start = 0; start < listed.length; start += INPUTS_PER_READ) {
        const ids = listed.slice(start, start + INPUTS_PER_READ).map((run) => run.id);
        for (const run of await gateway.call((store) => store.get(ids, { input: true }))) {
          if (run?.dead) letters.push(letterOf(run, attemptStateOf(run), run.finishedAt ?? run.createdAt));
        }
      }
      return letters;
    },

    async replay(id, options) {
      const gateway = host.gateway();
      const { wait = host.waitsByDefault } = readOptions('deadLetters.replay', options, { wait: boolean });
      const run = await findRun(gateway, id);
      const attemptState = await freshAttempts(gateway, run);
      // Programs written for the first release count on this to run the letter whichever run holds its key.
      if (!(await gateway.call((store) => store.revive(id, attemptState)))) {
        throw new SkuaError('SKUA_NOT_FOUND', `${id} is not a dead letter.`);
      }
      return wait ? host.resultOf(run) : undefined;
    },

    async discard(id) {
      const gateway = host.gateway();
      return isPossibleId(id) && gateway.call((store) => store.discard(id));
    },

    async replayAll(filter) {
      const { task } = readOptions('deadLetters.replayAll', filter, { task: NAME });
      return changeAll(host.gateway(), task, (store, run, now) =>
        store.revive(run.id, revivedAttemptState(run, now), { needsKey: true }),
      );
    },

    async discardAll(filter) {
      const { task } = readOptions('deadLetters.discardAll', filter, { task: NAME });
      return changeAll(host.gateway(), task, (store, { id }) => store.discard(id));
    },
  };
}

/** Lists, replays and discards the jobs and compensations that used up their attempts. */
import { SkuaError } from '../../api/errors.js';
import { serialize } from '../../codec/index.js';
import { boolean, readOptions } from '../../options/checks.js';
import type { Gateway } from '../engine/gateway.js';
import { letterOf } from '../jobs/attempts.js';
import { NAME, PAGE_CHECKS } from '../options.js';
import { type AttemptState, readAttemptState, readValueOrError } from '../records.js';
import type { Run } from '../store/contract.js';
import type { DurableDeadLetter, DurableDeadLetters } from '../types.js';
import { findRun, isPossibleId } from './status.js';

/** Inputs may be large, so a page's are not all asked for at once. */
const INPUTS_PER_READ = 25;

/** A letter whose ledger is damaged must still be listed, replayed and discarded. */
function ledgerOf(run: Run): AttemptState {
  const ledger = readValueOrError(run.ledger);
  return ledger instanceof Error
    ? readAttemptState(undefined)
    : ((ledger as AttemptState) ?? readAttemptState(undefined));
}

/** The ledger with which a failed run starts again. */
export async function freshAttempts(gateway: Gateway, run: Run): Promise<Uint8Array> {
  const revivedAt = await gateway.call((store) => store.now());
  // `ctx.attempt` goes on counting, and what has killed a process still runs alone.
  const { starts, guilty } = ledgerOf(run);
  return serialize({ ...readAttemptState(undefined), starts, guilty, revivedAt } satisfies AttemptState);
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
          if (run?.dead) letters.push(letterOf(run, ledgerOf(run), run.finishedAt ?? run.createdAt));
        }
      }
      return letters;
    },

    async replay(id, options) {
      const gateway = host.gateway();
      const { wait = host.waitsByDefault } = readOptions('deadLetters.replay', options, { wait: boolean });
      const run = await findRun(gateway, id);
      const ledger = await freshAttempts(gateway, run);
      if (!(await gateway.call((store) => store.revive(id, ledger)))) {
        throw new SkuaError('SKUA_NOT_FOUND', `${id} is not a dead letter.`);
      }
      return wait ? host.resultOf(run) : undefined;
    },

    async discard(id) {
      const gateway = host.gateway();
      return isPossibleId(id) && gateway.call((store) => store.discard(id));
    },
  };
}

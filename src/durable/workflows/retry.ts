/** Lets a failed instance go on from the step that failed. */
import { SkuaError } from '../../api/errors.js';
import { serialize } from '../../codec/index.js';
import { invalidOption } from '../../options/checks.js';
import type { Gateway } from '../engine/gateway.js';
import type { NewEvent, Retry, Run, StoredEvent } from '../store/contract.js';
import { isRecordType, labelOf, RETRY, recordOf, UNWIND } from './log.js';
import { readLog } from './read-log.js';
import { lastingPart, readInstanceState } from './state.js';

/** The `seq` of the outcome that made the instance fail, or if none did, of its decision to fail. */
function originOfFailure(log: readonly StoredEvent[]): number {
  const unwind = log.findLast(({ type }) => type === UNWIND) as StoredEvent;
  if (unwind.ref !== '') return Number(unwind.ref) || unwind.seq;
  // The first release did not note the origin. It is a failure that the code had no time to do anything about.
  const last = log.findLast(({ type, seq }) => seq < unwind.seq && (type === 'failed' || isRecordType(type)));
  return last?.type === 'failed' ? last.seq : unwind.seq;
}

/** Failed children go on too, since new ones would repeat the steps that these have finished. */
async function planRetry(gateway: Gateway, { id, name, attemptState }: Run, now: number): Promise<Retry[]> {
  const log = await readLog(gateway, id);
  const compensation = log.find(({ type }) => type === 'compensation');
  if (compensation) {
    throw new SkuaError(
      'SKUA_COMPENSATED',
      `The instance ${id} of "${name}" has undone its step "${labelOf(compensation.ref)}", so it cannot go on from where it failed. Start a new instance.`,
    );
  }
  const from = originOfFailure(log);
  const events: NewEvent[] = [{ type: RETRY, ref: '' }];
  const children: Retry[] = [];
  const latest = new Map(log.map((event) => [event.ref, event]));
  const childRecords = new Map(log.filter(({ type }) => type === 'child').map((event) => [event.ref, event]));
  for (const [ref, record] of childRecords) {
    const outcome = latest.get(ref) as StoredEvent;
    const { runId } = recordOf(record);
    const child = outcome.type === 'failed' && outcome.seq >= from && runId && (await gateway.get(runId));
    if (!child) continue;
    if (child.state === 'failed') children.push(...(await planRetry(gateway, child, now)));
    // The same record again tells the replay that the child is under way, and that no other is to be started.
    events.push({ type: record.type, ref, data: record.data });
  }
  const state = lastingPart(readInstanceState(attemptState));
  state.retried = [...(state.retried ?? []), [from, log.length + 1]];
  state.retriedAt = now;
  return [{ id, attemptState: serialize(state), events, lastSeq: log.length }, ...children];
}

/** Resolves to false if another caller retries it first. */
export async function retryInstance(gateway: Gateway, run: Run): Promise<boolean> {
  const parent = run.parent && (await gateway.get(run.parent.id));
  if (parent?.state === 'failed') {
    throw invalidOption(`${run.id} is a child of ${parent.id}, which has failed too. Retry that, and both go on.`);
  }
  const now = await gateway.call((store) => store.now());
  for (;;) {
    const retries = await planRetry(gateway, run, now);
    if (await gateway.call((store) => store.retry(retries))) return true;
    const current = await gateway.get(run.id);
    if (current?.state !== 'failed' || current.finishedAt !== run.finishedAt) return false;
    // It is the same failure, so a log has grown or a child has changed since the plan was made.
  }
}

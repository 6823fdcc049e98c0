/** Turns what is stored about a job or an instance into the lines of `history`. */
import type { Gateway } from '../engine/gateway.js';
import { readAttemptState, readError, readValue } from '../records.js';
import { isFinal, type Run, type StoredEvent } from '../store/contract.js';
import type { HistoryEntry } from '../types.js';
import {
  CANCEL,
  isRecordType,
  labelOf,
  nameIn,
  type OutcomeType,
  RETRY,
  recordOf,
  SIGNAL,
  UNWIND,
} from '../workflows/log.js';

type Subject = Pick<HistoryEntry, 'type' | 'name' | 'task' | 'childId'>;

function outcomeOf(state: string, data: Uint8Array | undefined): Pick<HistoryEntry, 'result' | 'error'> {
  if (state === 'completed') return { result: readValue(data) };
  return state === 'failed' || state === 'cancelled' ? { error: readError(state, data) } : {};
}

/** A job keeps no log, only how and when its latest charged attempts failed. */
function jobHistory({ name, state, ledger, outcome, createdAt, finishedAt }: Run): HistoryEntry[] {
  const { failures, failedAt = [], charged } = readAttemptState(ledger);
  const common = { at: finishedAt ?? createdAt, name, task: name };
  const entries = failures.map(
    ({ cause }, index): HistoryEntry => ({
      seq: charged - failures.length + index + 1,
      ...common,
      at: failedAt.at(index - failures.length) ?? common.at,
      type: 'attempt',
      event: 'failed',
      error: cause,
    }),
  );
  if (isFinal(state))
    entries.push({ seq: charged + 1, ...common, type: 'job', event: state, ...outcomeOf(state, outcome) });
  return entries;
}

function entryOf(event: StoredEvent, subjects: Map<string, Subject>, workflow: string): HistoryEntry {
  const { seq, at, type, ref, data } = event;
  if (isRecordType(type))
    return { seq, at, ...(subjects.get(ref) as Subject), event: 'started', until: recordOf(event).until };
  if (type === SIGNAL) return { seq, at, type, event: 'received', name: nameIn(ref), result: readValue(data) };
  if (type === CANCEL) return { seq, at, type: 'workflow', event: 'cancelled', name: workflow };
  if (type === RETRY) return { seq, at, type: 'workflow', event: 'retried', name: workflow };
  if (type === UNWIND) return { seq, at, type: 'workflow', event: 'failed', name: workflow, error: readValue(data) };
  return { seq, at, ...(subjects.get(ref) as Subject), event: type as OutcomeType, ...outcomeOf(type, data) };
}

/** Up to `limit` entries after `after`. */
export async function readHistory(gateway: Gateway, run: Run, after: number, limit: number): Promise<HistoryEntry[]> {
  if (run.kind !== 'workflow')
    return jobHistory(run)
      .filter((entry) => entry.seq > after)
      .slice(0, limit);
  const entries: HistoryEntry[] = [];
  const subjects = new Map<string, Subject>();
  // From the start, whatever the page: an outcome says what it belongs to only by its record's ref.
  for await (const page of gateway.events(run.id, 0)) {
    for (const event of page) {
      const { type, ref } = event;
      if (isRecordType(type)) {
        const { task, runId } = recordOf(event);
        subjects.set(ref, { type, name: labelOf(ref), task, childId: type === 'child' ? runId : undefined });
      }
      if (event.seq > after && entries.push(entryOf(event, subjects, run.name)) === limit) return entries;
    }
  }
  return entries;
}

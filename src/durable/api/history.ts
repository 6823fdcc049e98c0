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
function jobHistory({ name, state, attemptState, outcome, createdAt, finishedAt }: Run): HistoryEntry[] {
  const { failures, failedAt = [], charged } = readAttemptState(attemptState);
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

function entryOf(event: StoredEvent, subject: Subject, workflow: string): HistoryEntry {
  const { seq, at, type, ref, data } = event;
  if (isRecordType(type)) return { seq, at, ...subject, event: 'started', until: recordOf(event).until };
  if (type === SIGNAL) return { seq, at, type, event: 'received', name: nameIn(ref), result: readValue(data) };
  if (type === CANCEL) return { seq, at, type: 'workflow', event: 'cancelled', name: workflow };
  if (type === RETRY) return { seq, at, type: 'workflow', event: 'retried', name: workflow };
  if (type === UNWIND) return { seq, at, type: 'workflow', event: 'failed', name: workflow, error: readValue(data) };
  return { seq, at, ...subject, event: type as OutcomeType, ...outcomeOf(type, data) };
}

/** Each line of a history, oldest first, with a function that decodes it. */
async function* linesOf(gateway: Gateway, run: Run): AsyncGenerator<{ seq: number; read(): HistoryEntry }[]> {
  if (run.kind !== 'workflow') {
    yield jobHistory(run).map((entry) => ({ seq: entry.seq, read: () => entry }));
    return;
  }
  const subjects = new Map<string, Subject>();
  // From the start, whatever the page: an outcome says what it belongs to only by its record's ref.
  for await (const page of gateway.events(run.id, 0)) {
    yield page.map((event) => {
      const { seq, type, ref } = event;
      if (isRecordType(type)) {
        const { task, runId } = recordOf(event);
        subjects.set(ref, { type, name: labelOf(ref), task, childId: type === 'child' ? runId : undefined });
      }
      const subject = subjects.get(ref);
      return { seq, read: () => entryOf(event, subject as Subject, run.name) };
    });
  }
}

/** Up to `limit` entries after `after`. */
export async function readHistory(gateway: Gateway, run: Run, after: number, limit: number): Promise<HistoryEntry[]> {
  const entries: HistoryEntry[] = [];
  for await (const page of linesOf(gateway, run)) {
    for (const { seq, read } of page) if (seq > after && entries.push(read()) === limit) return entries;
  }
  return entries;
}

/** Up to `limit` entries before `before`, newest first. */
export async function readHistoryBackwards(
  gateway: Gateway,
  run: Run,
  before: number,
  limit: number,
): Promise<HistoryEntry[]> {
  const lines: { read(): HistoryEntry }[] = [];
  for await (const page of linesOf(gateway, run)) {
    lines.push(...page.filter(({ seq }) => seq < before));
    lines.splice(0, Math.max(0, lines.length - limit));
  }
  return lines.reverse().map(({ read }) => read());
}

/** Turns what is stored about a job or an instance into the lines of `history`. */
import type { Gateway } from '../engine/gateway.js';
import {
  type AttemptState,
  type JobLine,
  readAttemptState,
  readError,
  readValue,
  readValueOrError,
} from '../records.js';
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

/** They travel with every claim of the job, so a job that is retried for ever must not keep them all. */
const KEPT_EARLIER_LINES = 50;

type Subject = Pick<HistoryEntry, 'type' | 'name' | 'task' | 'childId'>;

function outcomeOf(state: string, data: Uint8Array | undefined): Pick<HistoryEntry, 'result' | 'error'> {
  if (state === 'completed') return { result: readValue(data) };
  return state === 'failed' || state === 'cancelled' ? { error: readError(state, data) } : {};
}

/** A job keeps no log, only how and when its latest charged attempts failed. `end` is how it has ended, if it has. */
function jobLines(run: Run, attempts: AttemptState, end?: Pick<JobLine, 'event' | 'result' | 'error'>): JobLine[] {
  const { failures, failedAt = [], charged, earlier = [] } = attempts;
  const at = run.finishedAt ?? run.createdAt;
  const endSeq = (earlier.at(-1)?.seq ?? 0) + charged + 1;
  const lines = failures.map(
    ({ cause }, index): JobLine => ({
      seq: endSeq - failures.length + index,
      at: failedAt.at(index - failures.length) ?? at,
      type: 'attempt',
      event: 'failed',
      error: cause,
    }),
  );
  if (end) lines.push({ seq: endSeq, at, type: 'job', ...end });
  return [...earlier, ...lines];
}

function jobHistory(run: Run): HistoryEntry[] {
  const { name, state, attemptState, outcome } = run;
  const end = isFinal(state) ? { event: state, ...outcomeOf(state, outcome) } : undefined;
  return jobLines(run, readAttemptState(attemptState), end).map((line) => ({ ...line, name, task: name }));
}

/** What a failed job keeps of its history when it is run again. A damaged outcome must not prevent that. */
export function linesUpToRetry(run: Run, attempts: AttemptState, at: number): JobLine[] {
  const lines = jobLines(run, attempts, { event: 'failed', error: readValueOrError(run.outcome) });
  lines.push({ seq: lines[lines.length - 1].seq + 1, at, type: 'job', event: 'retried' });
  return lines.slice(-KEPT_EARLIER_LINES);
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

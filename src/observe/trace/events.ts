/** Turns recorded attempts, worker exits and queue depths into the events of Chrome's Trace Event Format. */
import type { WorkerExitEvent } from '../../api/pool-types.js';
import type { AttemptReport, PoolSettings } from '../../pool/extension.js';
import { waitMs } from '../metrics/sampler.js';
import { Tracks } from './tracks.js';

/** An event of Chrome's Trace Event Format. Times are microseconds since the recording began. */
export interface TraceEvent {
  name: string;
  /** `X` an attempt, `i` a moment, `s` and `f` an arrow's ends, `C` the queue's depth, `M` a track's name. */
  ph: 'X' | 'i' | 's' | 'f' | 'C' | 'M';
  cat?: string;
  pid: number;
  tid: number;
  ts: number;
  dur?: number;
  id?: number;
  s?: 't';
  bp?: 'e';
  args?: Record<string, unknown>;
}

/** A timeline in Chrome's Trace Event Format. */
export interface Trace {
  traceEvents: TraceEvent[];
  displayTimeUnit: 'ms';
  /** `droppedEntries`: the oldest ones, which `maxEntries` pushed out. */
  otherData: { droppedEntries: number };
}

type Attempt = AttemptReport & { error: string | undefined };
type Exit = Pick<WorkerExitEvent, 'workerId' | 'reason'> & { at: number; cause: string | undefined };
type Depth = { at: number; queued: number };
export type Entry = Attempt | Exit | Depth;

type Place = Pick<TraceEvent, 'pid' | 'tid' | 'ts'>;

const CRASHES: readonly Exit['reason'][] = ['crash', 'killed'];

const moment = (name: string, place: Place, args: TraceEvent['args']): TraceEvent => ({
  name,
  cat: 'pool',
  ph: 'i',
  s: 't',
  ...place,
  args,
});

export function traceEventsOf(entries: Entry[], origin: number, groups: PoolSettings['groups']): TraceEvent[] {
  const { pid } = process;
  const tracks = new Tracks(groups);
  const micros = (at: number): number => Math.round((at - origin) * 1e6) / 1000;
  const events: TraceEvent[] = [];

  const attempts = entries.filter((entry) => 'task' in entry).sort((a, b) => a.startedAt - b.startedAt);
  const failedAt = new Map<number, Place>();
  for (const attempt of attempts) {
    const { itemId, task, workerId, startedAt, endedAt, outcome } = attempt;
    const place = { pid, tid: tracks.place(workerId, startedAt, endedAt).tid, ts: micros(startedAt) };
    events.push(sliceOf(attempt, place, Math.max(0, micros(endedAt) - place.ts)));
    if (attempt.stolen) events.push(moment('steal', place, { itemId, task }));
    if (attempt.attempt > 1) {
      events.push(moment('redelivery', place, { itemId, task, attempt: attempt.attempt }));
      const from = failedAt.get(itemId);
      if (from) events.push(...arrow(events.length, from, place));
    }
    if (outcome !== 'completed') failedAt.set(itemId, place);
  }

  for (const entry of entries) {
    if ('queued' in entry) {
      events.push({ name: 'queue', ph: 'C', pid, tid: 0, ts: micros(entry.at), args: { depth: entry.queued } });
    } else if ('reason' in entry) {
      const { at, workerId, reason, cause } = entry;
      const place = { pid, tid: tracks.firstOf(workerId).tid, ts: micros(at) };
      events.push(moment(CRASHES.includes(reason) ? 'crash' : 'exit', place, { reason, cause }));
    }
  }
  return [...namesOf(tracks, pid), ...events];
}

function sliceOf(attempt: Attempt, place: Place, dur: number): TraceEvent {
  const { itemId, workerId, outcome, stolen, elements, error } = attempt;
  const args = {
    itemId,
    attempt: attempt.attempt,
    workerId,
    outcome,
    stolen,
    elements,
    waitMs: waitMs(attempt),
    error,
  };
  return { name: attempt.task, cat: 'attempt', ph: 'X', ...place, dur, args };
}

function arrow(id: number, from: Place, to: Place): TraceEvent[] {
  const flow = { name: 'next attempt', cat: 'pool', id };
  return [
    { ...flow, ph: 's', ...from },
    { ...flow, ph: 'f', bp: 'e', ...to },
  ];
}

function namesOf(tracks: Tracks, pid: number): TraceEvent[] {
  const about = (name: string, tid: number, args: TraceEvent['args']): TraceEvent => ({
    name,
    ph: 'M',
    pid,
    tid,
    ts: 0,
    args,
  });
  return [
    about('process_name', 0, { name: 'skua' }),
    ...tracks
      .all()
      .flatMap(({ tid, name }, index) => [
        about('thread_name', tid, { name }),
        about('thread_sort_index', tid, { sort_index: index }),
      ]),
  ];
}

// What the server sends to the page. Users' values have been turned into text of a bounded length.

import type { PoolStats } from '../../api/pool-types.js';
import type { RunState } from '../../durable/store/contract.js';
import type {
  DurableStats,
  HistoryEntry,
  InstanceProgress,
  ScheduleStatus,
  Status,
  Wait,
} from '../../durable/types.js';

export type { RunState, Wait };

/** One point of the charts. A figure is `null` where there is nothing to work it out from. */
export interface Sample {
  /** From 1. */
  seq: number;
  at: number;
  /** Without the jobs that are not due yet. */
  queued: number;
  running: number;
  completedPerSecond: number | null;
  failedPerSecond: number | null;
  waitP99Ms: number | null;
  runP50Ms: number | null;
  runP99Ms: number | null;
}

export interface Overview {
  title: string;
  /** Tells a restarted server from the one before it, whose samples the page may hold. */
  startedAt: number;
  pool?: PoolStats;
  store?: DurableStats;
  utilization: number;
  /** The share of the last sample's time that each worker was at work, by `workerId`. */
  workerLoad: Record<number, number>;
  /** The pool's `staleAfterMs`. */
  staleAfterMs: Record<string, number>;
  /** Those after the `after` of the request. */
  samples: Sample[];
}

/** Something that an operator should look at, and the view that shows it. */
export interface Warning {
  text: string;
  link?: { view: string; query?: Record<string, string> };
}

export type ScheduleRow = ScheduleStatus & { trouble?: 'failing' | 'stale' | 'overdue' };

/** `next` is the `after` of the next page, if there is one. */
export interface Paged<Row> {
  rows: Row[];
  next?: string;
}

export type RunRow = Omit<Status, 'input' | 'result' | 'error' | 'progress'> & { outcome?: string };

export interface RunDetail extends RunRow {
  input: string;
  result?: string;
  error?: string;
  /** A job's. */
  progress?: string;
  /** An instance's. */
  steps?: (Omit<InstanceProgress['steps'][number], 'progress'> & { progress?: string })[];
  maps?: InstanceProgress['maps'];
}

export type HistoryRow = Omit<HistoryEntry, 'result' | 'error'> & { outcome?: string };

export interface LetterRow {
  id: string;
  task: string;
  key?: string;
  input: string;
  inputInBrief: string;
  /** The last ten. */
  attempts: { reason: string; brief: string }[];
  attemptCount: number;
  /** The last attempt's cause, with its stack. */
  error: string;
  at?: number;
  instanceId?: string;
}

export interface LetterPage extends Paged<LetterRow> {
  /** Of all the letters, whatever the filter. */
  counts: { task: string; count: number }[];
}

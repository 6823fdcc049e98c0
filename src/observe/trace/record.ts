/** Records what a pool's workers do, for a timeline that Perfetto can open. */
import type { WorkerExitEvent } from '../../api/pool-types.js';
import { checkOptions, checks, invalidOption, whole } from '../../options/checks.js';
import { now } from '../../platform/clock.js';
import { type AttemptReport, EXTENSION } from '../../pool/extension.js';
import { Ring } from '../ring.js';
import { partsOf, type Source } from '../source.js';
import { valueInBrief } from '../values.js';
import { type Entry, type Trace, traceEventsOf } from './events.js';

const DEFAULT_MAX_ENTRIES = 100_000;
/** Keeps a trace's JSON within the longest string that V8 can make. */
const MOST_ENTRIES = 500_000;
const DEPTH_EVERY_MS = 5;

/** The options of `recordTrace`. */
export interface TraceOptions {
  /** Attempts, worker exits and queue readings to keep; the oldest go. Default 100,000, at most 500,000. */
  maxEntries?: number;
}

/** What `recordTrace` returns. */
export interface TraceRecording {
  /** Ends the recording. Save the result as JSON, and open it in Perfetto or `chrome://tracing`. */
  stop(): Promise<Trace>;
}

const TRACE_CHECKS = checks({ maxEntries: whole(1, MOST_ENTRIES) });

/** Records every attempt at the items that are submitted from now on, as a timeline with a track for each worker. */
export function recordTrace(source: Source, options: TraceOptions = {}): TraceRecording {
  const { pool } = partsOf(source);
  if (!pool) throw invalidOption('recordTrace needs a pool, or an app that has one');
  checkOptions(options, TRACE_CHECKS);
  const extension = pool[EXTENSION];
  const entries = new Ring<Entry>(options.maxEntries ?? DEFAULT_MAX_ENTRIES);
  const origin = now();
  let depthReadAt = Number.NEGATIVE_INFINITY;

  // An entry holds no error, since an error can hold anything.
  const attempted = (report: AttemptReport): void => {
    const error = report.outcome === 'completed' ? undefined : valueInBrief(report.error);
    if (report.endedAt - depthReadAt >= DEPTH_EVERY_MS) {
      depthReadAt = now();
      entries.add({ at: depthReadAt, queued: extension.queued() });
    }
    entries.add({ ...report, error });
  };
  const exited = ({ workerId, reason, cause }: WorkerExitEvent): void => {
    entries.add({ at: now(), workerId, reason, cause: cause === undefined ? undefined : valueInBrief(cause) });
  };
  const stopObserving = extension.observe({ submitted: () => true, attempted });
  pool.on('workerExit', exited);

  return {
    async stop() {
      stopObserving();
      pool.off('workerExit', exited);
      const kept = entries.toArray();
      return {
        traceEvents: traceEventsOf(kept, origin, extension.settings.groups),
        displayTimeUnit: 'ms',
        otherData: { droppedEntries: entries.added - kept.length },
      };
    },
  };
}

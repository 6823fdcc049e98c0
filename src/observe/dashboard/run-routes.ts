/** The routes that show and operate a store's jobs, instances, tasks and schedules. */
import { hasCode } from '../../api/errors.js';
import type { DurableOperator, HistoryEntry, InstanceProgress, ListFilter, Status } from '../../durable/types.js';
import { valueInBrief, valueInFull } from '../values.js';
import { type Call, insist, PAGE_SIZE, pageOf, type Routes } from './routes.js';
import type { HistoryRow, Paged, RunDetail, RunRow } from './wire.js';

const FINISHED = 'It has finished already.';

const unlessMissing = (value: unknown, show: (value: unknown) => string): string | undefined =>
  value === undefined ? undefined : show(value);

/** A cancellation is no fault, so its error is not shown. */
function runRow({ input: _, progress: __, result, error, ...rest }: Status): RunRow {
  return { ...rest, outcome: rest.state === 'cancelled' ? undefined : unlessMissing(error ?? result, valueInBrief) };
}

function progressOf({ kind, progress }: Status): Pick<RunDetail, 'progress' | 'steps' | 'maps'> {
  if (kind !== 'workflow' || progress === undefined) return { progress: unlessMissing(progress, valueInFull) };
  const { steps, maps } = progress as InstanceProgress;
  return { maps, steps: steps.map((step) => ({ ...step, progress: unlessMissing(step.progress, valueInBrief) })) };
}

function runDetail(status: Status): RunDetail {
  return {
    ...runRow(status),
    input: valueInFull(status.input),
    result: unlessMissing(status.result, valueInFull),
    error: status.state === 'cancelled' ? undefined : unlessMissing(status.error, valueInFull),
    ...progressOf(status),
  };
}

function historyRow({ result, error, ...rest }: HistoryEntry): HistoryRow {
  return { ...rest, outcome: rest.event === 'cancelled' ? undefined : unlessMissing(error ?? result, valueInBrief) };
}

async function readHistory(store: DurableOperator, id: string, query: Call['query']): Promise<Paged<HistoryRow>> {
  const after = query.after === undefined ? undefined : Number(query.after);
  const entries = await store.history(id, { after, order: query.order as 'newest', limit: PAGE_SIZE + 1 });
  return pageOf(entries, historyRow, ({ seq }) => seq);
}

function signal(store: DurableOperator, id: string, { name, value, wait }: Call['body']): Promise<void> {
  const late =
    wait === undefined ? FINISHED : `Your answer was not used: ${wait} has been answered already, or has ended.`;
  return insist(store.signal(id, name as string, value, { wait: wait as string | undefined }), late);
}

/** `find` is an id or a key. */
async function listRuns(store: DurableOperator, { state, name, after, find }: Call['query']): Promise<Paged<RunRow>> {
  if (find !== undefined) {
    try {
      return { rows: [runRow(await store.status(find.trim()))] };
    } catch (error) {
      if (!hasCode(error, 'SKUA_NOT_FOUND')) throw error;
    }
  }
  const filter = { state, name, after, key: find, order: 'newest', limit: PAGE_SIZE + 1 } as ListFilter;
  return pageOf(await store.list(filter), runRow, ({ id }) => id);
}

export function runRoutes(store: DurableOperator): Routes {
  return {
    'POST /api/schedules/:id/run': ({ id }) => store.runSchedule(id),
    'POST /api/tasks/:id/pause': ({ id }) => insist(store.pauseTask(id), 'It is paused already.'),
    'POST /api/tasks/:id/resume': ({ id }) => insist(store.resumeTask(id), 'It is not paused.'),
    'GET /api/runs': ({ query }) => listRuns(store, query),
    'GET /api/runs/:id': async ({ id }) => runDetail(await store.status(id, { input: true })),
    'GET /api/runs/:id/history': ({ id, query }) => readHistory(store, id, query),
    'POST /api/runs/:id/signal': ({ id, body }) => signal(store, id, body),
    'POST /api/runs/:id/retry': ({ id }) => insist(store.retry(id), 'It has not failed.'),
    'POST /api/runs/:id/cancel': ({ id }) => insist(store.cancel(id), FINISHED),
    'POST /api/runs/:id/resume': ({ id }) => insist(store.resume(id), 'It is not parked.'),
  };
}

import { SkuaError } from '../../api/errors.js';
import type { DurableOperator, HistoryEntry, ListFilter, Status } from '../../durable/types.js';
import { valueInBrief, valueInFull } from '../values.js';
import { type Call, insist, PAGE_SIZE, pageOf, type Routes } from './routes.js';
import type { HistoryRow, Paged, RunDetail, RunRow } from './wire.js';

const FINISHED = 'It has finished already.';

const unlessMissing = (value: unknown, show: (value: unknown) => string): string | undefined =>
  value === undefined ? undefined : show(value);

function runRow({ input: _, result, error, ...rest }: Status): RunRow {
  return { ...rest, outcome: unlessMissing(error ?? result, valueInBrief) };
}

function runDetail(status: Status): RunDetail {
  return {
    ...runRow(status),
    input: valueInFull(status.input),
    result: unlessMissing(status.result, valueInFull),
    error: unlessMissing(status.error, valueInFull),
  };
}

function historyRow({ result, error, ...rest }: HistoryEntry): HistoryRow {
  return { ...rest, outcome: unlessMissing(error ?? result, valueInBrief) };
}

/** `find` is an id or a key. */
async function listRuns(store: DurableOperator, { state, name, after, find }: Call['query']): Promise<Paged<RunRow>> {
  if (find !== undefined) {
    try {
      return { rows: [runRow(await store.status(find.trim()))] };
    } catch (error) {
      if (!(error instanceof SkuaError && error.code === 'SKUA_NOT_FOUND')) throw error;
    }
  }
  const filter = { state, name, after, key: find, order: 'newest', limit: PAGE_SIZE + 1 } as ListFilter;
  return pageOf(await store.list(filter), runRow, ({ id }) => id);
}

export function runRoutes(store: DurableOperator): Routes {
  return {
    'GET /api/schedules': () => store.schedules(),
    'GET /api/runs': ({ query }) => listRuns(store, query),
    'GET /api/runs/:id': async ({ id }) => runDetail(await store.status(id, { input: true })),
    'GET /api/runs/:id/history': async ({ id, query: { after = 0 } }) =>
      pageOf(await store.history(id, { after: Number(after), limit: PAGE_SIZE + 1 }), historyRow, ({ seq }) => seq),
    'POST /api/runs/:id/signal': ({ id, body }) => insist(store.signal(id, body.name as string, body.value), FINISHED),
    'POST /api/runs/:id/cancel': ({ id }) => insist(store.cancel(id), FINISHED),
    'POST /api/runs/:id/resume': ({ id }) => insist(store.resume(id), 'It is not parked.'),
  };
}

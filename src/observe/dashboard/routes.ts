/** What the dashboard's groups of routes have in common. */
import { Refusal } from './http.js';
import type { Paged } from './wire.js';

export const PAGE_SIZE = 50;

export interface Call {
  /** The path's `:id`. */
  id: string;
  /** The query's parameters, without empty ones. */
  query: Record<string, string | undefined>;
  body: Record<string, unknown>;
}

/** Handlers by method and path, as in `POST /api/runs/:id/cancel`. What one returns is sent as JSON. */
export type Routes = Record<string, (call: Call) => unknown>;

/** Makes a page of up to `PAGE_SIZE + 1` entries: the extra one only shows that there are more. */
export function pageOf<Entry, Row>(
  entries: readonly Entry[],
  rowOf: (entry: Entry) => Row,
  cursorOf: (entry: Entry) => string | number,
): Paged<Row> {
  const next = entries.length > PAGE_SIZE ? String(cursorOf(entries[PAGE_SIZE - 1])) : undefined;
  return { rows: entries.slice(0, PAGE_SIZE).map(rowOf), next };
}

/** Answers a change that came too late with a conflict. */
export async function insist(done: boolean | Promise<boolean>, otherwise: string): Promise<void> {
  if (!(await done)) throw new Refusal(409, otherwise);
}

export function findRoute(routes: Routes, method: string, path: string): { handle: Routes[string]; id: string } {
  const segments = path.split('/');
  const [id = ''] = segments.length > 3 ? segments.splice(3, 1, ':id') : [];
  const key = `${method === 'HEAD' ? 'GET' : method} ${segments.join('/')}`;
  if (!Object.hasOwn(routes, key)) throw new Refusal(404, 'There is nothing at this address for this method.');
  try {
    return { handle: routes[key], id: decodeURIComponent(id) };
  } catch {
    throw new Refusal(400, 'The id is not properly encoded.');
  }
}

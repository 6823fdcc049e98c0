/** The small components that the views share, such as cards, badges, tables and the pager. */
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatRelative, formatTime } from './format.js';
import { linkTo } from './route.js';

const ROWS_AT_FIRST = 100;

export function Card(props: { title: string; aside?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.aside}
      </header>
      {props.children}
    </section>
  );
}

/** `state` is always one of skua's own words, which the style sheet gives a colour. */
export function Badge({ state }: { state: string }): VNode {
  return <span class={`badge ${state}`}>{state}</span>;
}

export function When({ at }: { at: number | undefined }): VNode {
  if (at === undefined) return <span class="faint">–</span>;
  return (
    <time dateTime={new Date(at).toJSON()} title={formatTime(at)}>
      {formatRelative(at)}
    </time>
  );
}

export function RunLink({ id, children }: { id: string; children?: ComponentChildren }): VNode {
  return (
    <a class={children ? undefined : 'mono'} href={linkTo('run', { id })}>
      {children ?? id}
    </a>
  );
}

export function Problem({ error }: { error: string | undefined }): VNode | null {
  return error === undefined ? null : (
    <p class="problem" role="alert">
      {error}
    </p>
  );
}

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  kind?: 'figure' | 'wide';
}

interface TableProps<Row> {
  columns: Column<Row>[];
  /** `undefined` while loading. */
  rows: Row[] | undefined;
  keyOf(row: Row): string | number;
  empty: ComponentChildren;
  /** Why the rows are not current. Then nothing can be said about there being none. */
  error?: string;
}

export function Table<Row>({ columns, rows, keyOf, empty, error }: TableProps<Row>): VNode {
  const [most, setMost] = useState(ROWS_AT_FIRST);
  if (!rows?.length) return <p class="empty">{error ? 'This cannot be read now.' : rows ? empty : 'Loading…'}</p>;
  return (
    <div class="scroller">
      <table>
        <thead>
          <tr>
            {columns.map(({ title, kind }) => (
              <th key={title} scope="col" class={kind}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, most).map((row) => (
            <tr key={keyOf(row)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > most && (
        <footer class="pager">
          <button type="button" onClick={() => setMost(Infinity)}>
            Show all {rows.length}
          </button>
        </footer>
      )}
    </div>
  );
}

interface PagerProps {
  view: string;
  query: Record<string, string>;
  next: string | undefined;
  words: [first: string, next: string];
}

export function Pager({ view, query, next, words }: PagerProps): VNode | null {
  if (!query.after && !next) return null;
  const link = (after: string | undefined, word: string): VNode => (
    <a key={word} class="button" href={linkTo(view, { ...query, after })}>
      {word}
    </a>
  );
  return (
    <nav class="pager" aria-label="Pages">
      {query.after && link(undefined, words[0])}
      {next && link(next, words[1])}
    </nav>
  );
}

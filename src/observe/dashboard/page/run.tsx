/** The page of one job or instance: where it stands, its values and history, and its controls. */
import type { VNode } from 'preact';
import type { HistoryRow, Paged, RunDetail } from '../wire.js';
import { ActionButton } from './actions.js';
import { usePolled } from './client.js';
import { formatExact, formatSpan, formatTime } from './format.js';
import { Badge, Card, type Column, Pager, Problem, RunLink, Table } from './parts.js';
import { type Route, withQuery } from './route.js';
import { Waits } from './waits.js';

const pathOf = (id: string): string => `runs/${encodeURIComponent(id)}`;

function History({ run, query }: { run: RunDetail; query: Route['query'] }): VNode {
  const path = withQuery(`${pathOf(run.id)}/history`, { order: 'newest', after: query.after });
  const { data, error } = usePolled<Paged<HistoryRow>>(path);
  const columns: Column<HistoryRow>[] = [
    {
      title: 'After',
      kind: 'figure',
      cell: ({ at }) => <time title={formatTime(at)}>{formatSpan(at - run.createdAt)}</time>,
    },
    { title: 'Type', cell: ({ type }) => <span class="faint">{type}</span> },
    { title: 'Name', cell: ({ name, childId }) => (childId ? <RunLink id={childId}>{name}</RunLink> : name) },
    { title: 'Task', cell: ({ task }) => task },
    { title: 'Event', cell: ({ event }) => <Badge state={event} /> },
    {
      title: 'Outcome',
      kind: 'wide',
      cell: ({ outcome, until }) => (until ? `until ${formatTime(until)}` : <code title={outcome}>{outcome}</code>),
    },
  ];
  return (
    <Card title="History">
      <Problem error={error} />
      <Table
        columns={columns}
        rows={data?.rows.toReversed()}
        error={error}
        keyOf={({ seq }) => seq}
        empty="Nothing has happened yet."
      />
      <Pager view="run" query={query} next={data?.next} words={['Latest', 'Earlier']} />
    </Card>
  );
}

function Controls({ run: { id, name, kind, state, finishedAt, deadLetterId } }: { run: RunDetail }): VNode {
  const resume = {
    path: `${pathOf(id)}/resume`,
    done: 'It will try its code again, and park again if the cause remains.',
  };
  const again = `Queued ${name} again.`;
  const detail = kind === 'workflow' ? 'Its completed steps will be compensated.' : 'It will not run again.';
  const confirm = { question: `Cancel ${name}?`, detail, verb: 'Cancel it' };
  return (
    <div class="controls">
      {state === 'parked' && !deadLetterId && <ActionButton action={resume}>Resume</ActionButton>}
      {state === 'parked' && deadLetterId && (
        <ActionButton action={{ ...resume, done: 'Queued the compensation again.' }}>
          Retry the compensation
        </ActionButton>
      )}
      {state === 'failed' && deadLetterId === id && (
        <ActionButton action={{ path: `dead-letters/${encodeURIComponent(id)}/replay`, done: again }}>
          Replay
        </ActionButton>
      )}
      {state === 'failed' && deadLetterId !== id && (
        <ActionButton action={{ path: `${pathOf(id)}/retry`, done: again }}>Retry</ActionButton>
      )}
      {finishedAt === undefined && (
        <ActionButton action={{ path: `${pathOf(id)}/cancel`, done: 'Asked it to stop.', confirm }} tone="danger">
          Cancel
        </ActionButton>
      )}
    </div>
  );
}

function Facts({ run }: { run: RunDetail }): VNode {
  const facts = {
    Id: <span class="mono">{run.id}</span>,
    Kind: run.kind,
    Key: run.key,
    Version: run.version,
    'Failed compensation': run.deadLetterId !== run.id && run.deadLetterId && <RunLink id={run.deadLetterId} />,
    Cancelled: run.state === 'cancelled' && run.finishedAt && formatTime(run.finishedAt),
    Parent: run.parentId && <RunLink id={run.parentId} />,
    Created: formatTime(run.createdAt),
    Due: run.dueAt !== undefined && run.dueAt > Date.now() && formatTime(run.dueAt),
    'Paused task': run.paused && run.name,
    Took: run.finishedAt && formatSpan(run.finishedAt - run.createdAt),
  };
  return (
    <dl class="facts">
      {Object.entries(facts)
        .filter(([, fact]) => fact)
        .map(([term, fact]) => (
          <div key={term}>
            <dt>{term}</dt>
            <dd>{fact}</dd>
          </div>
        ))}
    </dl>
  );
}

function UnderWay({ run: { steps = [], maps = [] } }: { run: RunDetail }): VNode | null {
  if (steps.length + maps.length === 0) return null;
  return (
    <Card title="Under way">
      {maps.map(({ name, done, total }) => (
        <p key={name} class="note">
          <b>{name}</b> {formatExact(done)} of {formatExact(total)}
          <progress value={done} max={total} aria-label={name} />
        </p>
      ))}
      {steps.map(({ id, type, name, task, paused, progress }) => (
        <p key={id} class="note">
          <span class="faint">{type}</span> <b>{type === 'child' ? <RunLink id={id}>{name}</RunLink> : name}</b> {task}{' '}
          {paused && '(paused) '}
          <code>{progress}</code>
        </p>
      ))}
    </Card>
  );
}

export function RunView({ query }: { query: Route['query'] }): VNode {
  const { data: run, error } = usePolled<RunDetail>(pathOf(query.id ?? ''), 1000);
  if (!run) return <Problem error={error} />;
  const values = Object.entries({ Input: run.input, Progress: run.progress, Result: run.result, Error: run.error });
  return (
    <>
      <div class="heading">
        <h1>{run.name}</h1>
        <Badge state={run.state} />
        <Controls run={run} />
      </div>
      <Problem error={error} />
      <Facts run={run} />
      <Waits path={pathOf(run.id)} run={run} />
      <UnderWay run={run} />
      <div class="columns">
        {values
          .filter(([, text]) => text !== undefined)
          .map(([title, text]) => (
            <Card key={title} title={title}>
              <pre>{text}</pre>
            </Card>
          ))}
      </div>
      <History run={run} query={query} />
    </>
  );
}

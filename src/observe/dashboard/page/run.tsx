import type { VNode } from 'preact';
import { parseTypedJson } from '../../typed-json.js';
import type { HistoryRow, Paged, RunDetail } from '../wire.js';
import { type Action, ActionButton, act, announce } from './actions.js';
import { usePolled } from './client.js';
import { formatRelative, formatSpan, formatTime } from './format.js';
import { Badge, Card, type Column, Pager, Problem, RunLink, Table } from './parts.js';
import { type Route, withQuery } from './route.js';

const pathOf = (id: string): string => `runs/${encodeURIComponent(id)}`;

function Answer({ id, name, until }: { id: string; name: string; until?: number }): VNode {
  const signal = (value: unknown): Action => ({
    path: `${pathOf(id)}/signal`,
    body: { name, value },
    done: `Answered ${name}.`,
  });
  const send = (event: SubmitEvent): void => {
    event.preventDefault();
    try {
      act(signal(parseTypedJson(String(new FormData(event.target as HTMLFormElement).get('value')))));
    } catch (error) {
      const notJson = 'That is not JSON. Put text in double quotes, as in "yes".';
      announce(error instanceof RangeError ? error.message : notJson, true);
    }
  };
  return (
    <section class="card answer" aria-label={`Waiting for ${name}`}>
      <div>
        <h2>Waiting for {name}</h2>
        <small>
          Approve sends true, and Reject sends false. {until !== undefined && `It times out ${formatRelative(until)}.`}
        </small>
      </div>
      <form class="controls" onSubmit={send}>
        <ActionButton action={signal(true)} tone="primary">
          Approve
        </ActionButton>
        <ActionButton action={signal(false)}>Reject</ActionButton>
        <input name="value" required placeholder="Or any JSON value" aria-label="JSON value" autocomplete="off" />
        <button type="submit">Send</button>
      </form>
    </section>
  );
}

function History({ run, query }: { run: RunDetail; query: Route['query'] }): VNode {
  const { data, error } = usePolled<Paged<HistoryRow>>(withQuery(`${pathOf(run.id)}/history`, { after: query.after }));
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
      <Table columns={columns} rows={data?.rows} keyOf={({ seq }) => seq} empty="Nothing has happened yet." />
      <Pager view="run" query={query} next={data?.next} words={['Start', 'Later']} />
    </Card>
  );
}

function Controls({ run: { id, name, kind, state, finishedAt } }: { run: RunDetail }): VNode {
  const detail = kind === 'workflow' ? 'Its completed steps will be compensated.' : 'It will not run again.';
  const confirm = { question: `Cancel ${name}?`, detail, verb: 'Cancel it' };
  return (
    <div class="controls">
      {state === 'parked' && (
        <ActionButton action={{ path: `${pathOf(id)}/resume`, done: 'Resumed.' }}>Resume</ActionButton>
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
    Parent: run.parentId && <RunLink id={run.parentId} />,
    Created: formatTime(run.createdAt),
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

export function RunView({ query }: { query: Route['query'] }): VNode {
  const { data: run, error } = usePolled<RunDetail>(pathOf(query.id ?? ''), 1000);
  if (!run) return <Problem error={error} />;
  const signals = new Map(run.waitingFor?.filter(({ type }) => type === 'signal').map((wait) => [wait.name, wait]));
  const values = Object.entries({ Input: run.input, Result: run.result, Error: run.error });
  return (
    <>
      <div class="heading">
        <h1>{run.name}</h1>
        <Badge state={run.state} />
        <Controls run={run} />
      </div>
      <Problem error={error} />
      <Facts run={run} />
      {[...signals.values()].map(({ name, until }) => (
        <Answer key={name} id={run.id} name={name} until={until} />
      ))}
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

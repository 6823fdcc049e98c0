/** The overview's tables of tasks, workflows and workers. */
import type { VNode } from 'preact';
import type { TaskStats, WorkerStats } from '../../../api/pool-types.js';
import type { NameStats, TaskStats as StoredTaskStats } from '../../../durable/types.js';
import type { Overview } from '../wire.js';
import { ActionButton } from './actions.js';
import { formatExact, formatPercent, formatSpan } from './format.js';
import { Badge, Card, type Column, Table } from './parts.js';
import { linkTo } from './route.js';

type Named = TaskStats & Partial<StoredTaskStats> & { name: string };

function rowsOf(byName: Record<string, Omit<Named, 'name'>>): Named[] {
  return Object.entries(byName)
    .map(([name, stats]) => ({ name, ...stats }))
    .sort((a, b) => a.name.localeCompare(b.name));
}

function count<Row>(title: string, read: (row: Row) => number | undefined): Column<Row> {
  const cell = (row: Row) => (read(row) ? formatExact(read(row) ?? 0) : <span class="faint">0</span>);
  return { title, kind: 'figure', cell };
}

const linkedName = (title: string): Column<Named> => ({
  title,
  kind: 'wide',
  cell: ({ name }) => <a href={linkTo('runs', { name })}>{name}</a>,
});

function outcomes(staleAfterMs: Record<string, number> = {}): Column<Named>[] {
  const lastSuccess = ({ name, completed, stalenessMs }: Named): VNode => (
    <>
      {stalenessMs > staleAfterMs[name] && <Badge state="stale" />}{' '}
      {completed === 0 ? (
        <span class="faint">never</span>
      ) : stalenessMs < 1000 ? (
        'now'
      ) : (
        `${formatSpan(stalenessMs)} ago`
      )}
    </>
  );
  return [
    count('Completed', (row) => row.completed),
    count('Failed', (row) => row.failed),
    { title: 'Last success', kind: 'figure', cell: lastSuccess },
  ];
}

function pauseControl({ name, paused }: Named): VNode {
  const [verb, done] = paused
    ? ['resume', `Resumed ${name}.`]
    : ['pause', `Paused ${name}. Its work is accepted, and waits.`];
  const action = { path: `tasks/${encodeURIComponent(name)}/${verb}`, done };
  return <ActionButton action={action}>{paused ? 'Resume' : 'Pause'}</ActionButton>;
}

export function TaskTable({ overview: { pool, store, staleAfterMs } }: { overview: Overview }): VNode {
  const queued = count<Named>('Queued', (row) => row.queued - (row.delayed ?? 0));
  const columns: Column<Named>[] = store
    ? [
        linkedName('Task'),
        queued,
        count('Not due', (row) => row.delayed),
        ...outcomes(staleAfterMs),
        { title: 'Controls', kind: 'figure', cell: pauseControl },
      ]
    : [{ title: 'Task', kind: 'wide', cell: ({ name }) => name }, queued, ...outcomes(staleAfterMs)];
  return (
    <Card title="Tasks">
      <Table
        columns={columns}
        rows={rowsOf((store ?? pool)?.tasks ?? {})}
        keyOf={({ name }) => name}
        empty="No tasks yet."
      />
    </Card>
  );
}

export function WorkflowTable({ workflows }: { workflows: Record<string, NameStats> }): VNode {
  const open = count<Named>('Open', ({ queued = 0, running = 0 }) => queued + running);
  return (
    <Card title="Workflows">
      <Table
        columns={[linkedName('Workflow'), open, ...outcomes()]}
        rows={rowsOf(workflows)}
        keyOf={({ name }) => name}
        empty="No workflows yet."
      />
    </Card>
  );
}

export function WorkerTable({ workers, load }: { workers: WorkerStats[]; load: Overview['workerLoad'] }): VNode {
  const columns: Column<WorkerStats>[] = [
    { title: 'Worker', cell: ({ workerId, group }) => (group === undefined ? workerId : `${workerId} · ${group}`) },
    { title: 'State', cell: ({ state }) => <Badge state={state} /> },
    {
      title: 'Load',
      kind: 'wide',
      cell: ({ workerId }) => (
        <span class="load">
          <progress value={load[workerId] ?? 0} aria-label={`Load of worker ${workerId}`} />
          {formatPercent(load[workerId] ?? 0)}
        </span>
      ),
    },
    count('Attempts', (worker) => worker.completed),
    count('Stolen', (worker) => worker.stolen),
    count('Restarts', (worker) => worker.restarts),
  ];
  return (
    <Card title="Workers">
      <Table columns={columns} rows={workers} keyOf={({ threadId }) => threadId} empty="No threads are running." />
      {workers.map(
        ({ workerId, threadId, lastExit }) =>
          lastExit && (
            <p key={threadId} class="note">
              Last exit of worker {workerId}: <Badge state={lastExit.reason} /> {lastExit.message}
            </p>
          ),
      )}
    </Card>
  );
}

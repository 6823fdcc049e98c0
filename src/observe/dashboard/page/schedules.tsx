import type { VNode } from 'preact';
import type { ScheduleStatus } from '../wire.js';
import { usePolled } from './client.js';
import { formatSpan } from './format.js';
import { type Column, Problem, RunLink, Table, When } from './parts.js';

function lastRun({ lastRunId, lastRunAt }: ScheduleStatus): VNode {
  const when = <When at={lastRunAt} />;
  return lastRunId ? <RunLink id={lastRunId}>{when}</RunLink> : when;
}

const COLUMNS: Column<ScheduleStatus>[] = [
  { title: 'Schedule', cell: ({ name }) => name },
  { title: 'Cron', cell: ({ cron }) => <code>{cron}</code> },
  { title: 'Time zone', cell: ({ timezone }) => timezone },
  { title: 'Starts', kind: 'wide', cell: ({ task, workflow }) => task ?? workflow },
  { title: 'Missed', cell: ({ missed }) => missed },
  { title: 'Overlap', cell: ({ overlap }) => overlap },
  { title: 'Last run', kind: 'figure', cell: lastRun },
  { title: 'Next run', kind: 'figure', cell: ({ nextRunAt }) => <When at={nextRunAt} /> },
  { title: 'Without success', kind: 'figure', cell: ({ stalenessMs }) => formatSpan(stalenessMs) },
];

export function SchedulesView(): VNode {
  const { data, error } = usePolled<ScheduleStatus[]>('schedules');
  return (
    <>
      <h1>Schedules</h1>
      <Problem error={error} />
      <div class="card">
        <Table columns={COLUMNS} rows={data} keyOf={({ name }) => name} empty="There are no schedules." />
      </div>
    </>
  );
}

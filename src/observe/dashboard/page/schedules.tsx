/** The view that lists a store's schedules, and lets an operator start one now. */
import type { VNode } from 'preact';
import type { ScheduleRow } from '../wire.js';
import { type Action, ActionButton } from './actions.js';
import { usePolled } from './client.js';
import { formatSpan } from './format.js';
import { Badge, type Column, Problem, RunLink, Table, When } from './parts.js';

function lastRun({ lastRunId, lastRunAt }: ScheduleRow): VNode {
  const when = <When at={lastRunAt} />;
  return lastRunId ? <RunLink id={lastRunId}>{when}</RunLink> : when;
}

function runNow({ name }: ScheduleRow): VNode {
  const action: Action = {
    path: `schedules/${encodeURIComponent(name)}/run`,
    done: ({ duplicate }) => (duplicate ? `The last run of ${name} has not finished.` : `Started ${name}.`),
  };
  return <ActionButton action={action}>Run now</ActionButton>;
}

const COLUMNS: Column<ScheduleRow>[] = [
  { title: 'Schedule', cell: ({ name }) => name },
  { title: 'Trouble', cell: ({ trouble }) => trouble && <Badge state={trouble} /> },
  { title: 'Cron', cell: ({ cron }) => <code>{cron}</code> },
  { title: 'Time zone', cell: ({ timezone }) => timezone },
  { title: 'Starts', kind: 'wide', cell: ({ task, workflow }) => task ?? workflow },
  { title: 'Missed', cell: ({ missed }) => missed },
  { title: 'Overlap', cell: ({ overlap }) => overlap },
  { title: 'Last run', kind: 'figure', cell: lastRun },
  { title: 'Next run', kind: 'figure', cell: ({ nextRunAt }) => <When at={nextRunAt} /> },
  { title: 'Without success', kind: 'figure', cell: ({ stalenessMs }) => formatSpan(stalenessMs) },
  { title: 'Controls', cell: runNow },
];

export function SchedulesView(): VNode {
  const { data, error } = usePolled<ScheduleRow[]>('schedules');
  return (
    <>
      <h1>Schedules</h1>
      <Problem error={error} />
      <div class="card">
        <Table columns={COLUMNS} rows={data} error={error} keyOf={({ name }) => name} empty="There are no schedules." />
      </div>
    </>
  );
}

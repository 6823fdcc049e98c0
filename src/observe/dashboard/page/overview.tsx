/** The first view: a source's warnings, headline figures, charts and tables. */
import type { VNode } from 'preact';
import type { Overview, Warning } from '../wire.js';
import { Chart, type ChartSpec } from './chart.js';
import { usePolled } from './client.js';
import { formatCompact, formatExact, formatPercent, formatSpan } from './format.js';
import { linkTo } from './route.js';
import { TaskTable, WorkerTable, WorkflowTable } from './tables.js';

const DEPTH: ChartSpec = {
  title: 'Queue depth',
  format: formatCompact,
  lines: [
    { label: 'queued', field: 'queued', colour: 'blue', filled: true },
    { label: 'running', field: 'running', colour: 'teal' },
  ],
};

const THROUGHPUT: ChartSpec = {
  title: 'Throughput',
  format: (rate) => `${formatCompact(rate)}/s`,
  lines: [
    { label: 'completed', field: 'completedPerSecond', colour: 'teal', filled: true },
    { label: 'failed', field: 'failedPerSecond', colour: 'red' },
  ],
};

const LATENCY: ChartSpec = {
  title: 'Latency',
  format: formatSpan,
  logarithmic: true,
  lines: [
    { label: 'run p50', field: 'runP50Ms', colour: 'teal' },
    { label: 'run p99', field: 'runP99Ms', colour: 'blue' },
    { label: 'wait p99', field: 'waitP99Ms', colour: 'amber' },
  ],
};

interface Tile {
  label: string;
  value: number | string;
  note: string;
  href?: string;
  alarming?: boolean;
}

function tilesOf({ pool, store, utilization }: Overview): Tile[] {
  const stats = store ?? pool;
  if (!stats) return [];
  const staleAcks = (pool?.staleAcks ?? 0) + (store?.staleAcks ?? 0);
  const letters = stats.deadLetters;
  const delayed = store?.delayed ? `, ${formatExact(store.delayed)} not due yet` : '';
  const tiles: (Tile | undefined)[] = [
    {
      label: 'Queued',
      value: stats.queued - (store?.delayed ?? 0),
      note: `${formatExact(stats.running)} running${delayed}`,
    },
    { label: 'Completed', value: stats.completed, note: `${formatExact(stats.failed)} failed` },
    pool && { label: 'Utilisation', value: formatPercent(utilization), note: `${formatExact(pool.stolen)} stolen` },
    { label: 'Redelivered', value: stats.redelivered, note: `${formatExact(staleAcks)} stale acks` },
    store && {
      label: 'Waiting workflows',
      value: store.instances.waiting,
      note: `${formatExact(store.instances.parked)} parked`,
      href: linkTo('runs', { state: 'waiting' }),
    },
    {
      label: 'Dead letters',
      value: letters,
      note: store
        ? `${formatExact(store.deadLettered)} in all`
        : `${formatExact(pool?.deadLettersDropped ?? 0)} dropped`,
      href: linkTo('dead-letters'),
      alarming: letters > 0,
    },
  ];
  return tiles.filter((tile) => tile !== undefined);
}

function TileView({ label, value, note, href, alarming }: Tile): VNode {
  const content = (
    <>
      <span>{label}</span>
      <strong class={alarming ? 'alarming' : undefined}>
        {typeof value === 'number' ? formatExact(value) : value}
      </strong>
      <small>{note}</small>
    </>
  );
  return <li class="card tile">{href ? <a href={href}>{content}</a> : <div>{content}</div>}</li>;
}

function Warnings(): VNode | null {
  const { data } = usePolled<Warning[]>('warnings');
  if (!data?.length) return null;
  return (
    <ul class="problem warnings" aria-label="Warnings">
      {data.map(({ text, link }) => (
        <li key={text}>{link ? <a href={linkTo(link.view, link.query)}>{text}</a> : text}</li>
      ))}
    </ul>
  );
}

export function OverviewView({ overview }: { overview: Overview }): VNode {
  const { pool, store, samples } = overview;
  return (
    <>
      <h1 class="unseen">Overview</h1>
      <Warnings />
      <ul class="tiles">
        {tilesOf(overview).map((tile) => (
          <TileView key={tile.label} {...tile} />
        ))}
      </ul>
      <div class="charts">
        {(pool ? [DEPTH, THROUGHPUT, LATENCY] : [DEPTH, THROUGHPUT]).map((spec) => (
          <Chart key={spec.title} spec={spec} samples={samples} />
        ))}
      </div>
      <div class="columns">
        <TaskTable overview={overview} />
        <div class="stack">
          {pool && <WorkerTable workers={pool.workers} load={overview.workerLoad} />}
          {store && <WorkflowTable workflows={store.workflows} />}
        </div>
      </div>
    </>
  );
}

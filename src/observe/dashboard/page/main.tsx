/** Starts the dashboard's page, and puts the view that the address names under its navigation. */
import 'uplot/dist/uPlot.min.css';
import './theme.css';
import './layout.css';
import './parts.css';
import './letters.css';
import './phone.css';
import { render, type VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Overview } from '../wire.js';
import { announce, Confirmation, Notice } from './actions.js';
import { needsToken, request, unlock, usePolled } from './client.js';
import { DeadLettersView } from './dead-letters.js';
import { formatCompact } from './format.js';
import { OverviewView } from './overview.js';
import { Problem } from './parts.js';
import { linkTo, type Route, route } from './route.js';
import { RunView } from './run.js';
import { RunsView } from './runs.js';
import { SchedulesView } from './schedules.js';
import { useShared } from './shared.js';

const SAMPLES_SHOWN = 600;

/** Asks only for the samples that the page lacks. */
async function loadOverview(path: string, last: Overview | undefined): Promise<Overview> {
  const next = await request<Overview>(`${path}?after=${last?.samples.at(-1)?.seq ?? 0}`);
  if (!last) return next;
  if (next.startedAt !== last.startedAt) return loadOverview(path, undefined);
  return { ...next, samples: [...last.samples, ...next.samples].slice(-SAMPLES_SHOWN) };
}

function TokenForm(): VNode {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const token = String(new FormData(event.target as HTMLFormElement).get('token')).trim();
    unlock(token).catch((error: Error) => announce(`That did not unlock it. ${error.message}`, true));
  };
  return (
    <form class="card answer" onSubmit={submit}>
      <div>
        <h2>A token is needed</h2>
        <small>It is the end of the address that the dashboard was started with, after “token=”.</small>
      </div>
      <div class="controls">
        <input name="token" type="password" required aria-label="Token" placeholder="Token" />
        <button type="submit" class="primary">
          Unlock
        </button>
      </div>
    </form>
  );
}

function Tabs({ view, overview: { store, pool } }: { view: string; overview: Overview }): VNode {
  const letters = (store ?? pool)?.deadLetters;
  const tabs = store
    ? { '': 'Overview', runs: 'Runs', schedules: 'Schedules', 'dead-letters': 'Dead letters' }
    : { '': 'Overview', 'dead-letters': 'Dead letters' };
  return (
    <nav class="tabs" aria-label="Views">
      {Object.entries(tabs).map(([name, label]) => (
        <a key={name} href={linkTo(name)} aria-current={name === (view === 'run' ? 'runs' : view) ? 'page' : false}>
          {label}
          {name === 'dead-letters' && letters ? <small>{formatCompact(letters)}</small> : null}
        </a>
      ))}
    </nav>
  );
}

function View({ view, query, overview }: Route & { overview: Overview }): VNode {
  if (view === 'dead-letters') return <DeadLettersView query={query} />;
  if (overview.store && view === 'runs') return <RunsView query={query} overview={overview} />;
  if (overview.store && view === 'run') return <RunView key={query.id} query={query} />;
  if (overview.store && view === 'schedules') return <SchedulesView />;
  return <OverviewView overview={overview} />;
}

function Page(): VNode {
  const { view, query } = useShared(route);
  const locked = useShared(needsToken);
  const { data: overview, error } = usePolled('overview', 1000, loadOverview);
  useEffect(() => {
    document.title = overview?.title ? `${overview.title} · skua` : 'skua';
  }, [overview?.title]);
  useEffect(() => void scrollTo(0, 0), [view, query]);
  return (
    <>
      <header class="bar">
        <span class="brand">
          <img src="icon.svg" alt="" width="26" height="26" />
          skua
          {overview?.title && <span>{overview.title}</span>}
        </span>
        {overview && <Tabs view={view} overview={overview} />}
        <span class={overview && !error ? 'pulse live' : 'pulse'}>{error ? 'Not live' : overview && 'Live'}</span>
      </header>
      <main tabIndex={-1}>
        {locked ? <TokenForm /> : <Problem error={error} />}
        {overview && <View view={view} query={query} overview={overview} />}
      </main>
      <Notice />
      <Confirmation />
    </>
  );
}

render(<Page />, document.body);

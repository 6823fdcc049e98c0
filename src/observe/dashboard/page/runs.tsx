/** The view that lists, filters and finds a store's jobs and instances. */
import type { VNode } from 'preact';
import type { Overview, Paged, RunRow, RunState } from '../wire.js';
import { usePolled } from './client.js';
import { formatCompact } from './format.js';
import { Badge, type Column, Pager, Problem, RunLink, Table, When } from './parts.js';
import { linkTo, type Route, withQuery } from './route.js';

const STATES: RunState[] = ['pending', 'running', 'waiting', 'parked', 'completed', 'failed', 'cancelled'];

function summaryOf({ waitingFor = [], outcome }: RunRow): VNode {
  const waits = waitingFor.map(({ type, name }) => `${type === 'signal' ? 'waits for' : 'sleeps in'} ${name}`);
  return waits.length > 0 ? <span>{waits.join(', ')}</span> : <code title={outcome}>{outcome}</code>;
}

const COLUMNS: Column<RunRow>[] = [
  { title: 'Id', cell: ({ id }) => <RunLink id={id} /> },
  { title: 'Name', cell: ({ name }) => name },
  { title: 'Kind', cell: ({ kind }) => <span class="faint">{kind}</span> },
  { title: 'State', cell: ({ state }) => <Badge state={state} /> },
  { title: 'Key', cell: ({ key }) => key },
  { title: 'Outcome', kind: 'wide', cell: summaryOf },
  { title: 'Created', kind: 'figure', cell: ({ createdAt }) => <When at={createdAt} /> },
];

function Filters({ query, store }: { query: Route['query']; store: NonNullable<Overview['store']> }): VNode {
  const { state, name, find } = query;
  const names = new Set([...Object.keys(store.workflows), ...Object.keys(store.tasks), ...(name ? [name] : [])]);
  const go = (change: Route['query']): void => location.assign(linkTo('runs', { state, name, find, ...change }));
  const search = (event: SubmitEvent): void => {
    event.preventDefault();
    // A filter that was left on would hide what is looked for.
    location.assign(linkTo('runs', { find: String(new FormData(event.target as HTMLFormElement).get('find')).trim() }));
  };
  return (
    <div class="filters">
      <nav class="chips" aria-label="State">
        {[undefined, ...STATES].map((each) => (
          <a key={each ?? ''} href={linkTo('runs', { name, find, state: each })} aria-current={each === state}>
            {each ?? 'all'} {each && <small>{formatCompact(store.jobs[each] + store.instances[each])}</small>}
          </a>
        ))}
      </nav>
      <form class="controls" onSubmit={search}>
        <select aria-label="Name" value={name ?? ''} onChange={(event) => go({ name: event.currentTarget.value })}>
          <option value="">Any name</option>
          {[...names].sort().map((each) => (
            <option key={each} value={each}>
              {each}
            </option>
          ))}
        </select>
        <input
          key={find}
          name="find"
          type="search"
          defaultValue={find}
          placeholder="Id or key"
          aria-label="Id or key"
        />
        <button type="submit">Find</button>
      </form>
    </div>
  );
}

function NoMatch({ state, name, find, after }: Partial<Route['query']>): VNode {
  if (after) return <>There are no older ones.</>;
  if (!find || !(state || name)) return <>No job or workflow matches.</>;
  return (
    <>
      The filters leave none with this key. <a href={linkTo('runs', { find })}>Look without them</a>
    </>
  );
}

export function RunsView({ query, overview }: { query: Route['query']; overview: Overview }): VNode {
  const { data, error } = usePolled<Paged<RunRow>>(withQuery('runs', query));
  return (
    <>
      <h1>Runs</h1>
      {overview.store && <Filters query={query} store={overview.store} />}
      <Problem error={error} />
      <div class="card">
        <Table
          columns={COLUMNS}
          rows={data?.rows}
          error={error}
          keyOf={({ id }) => id}
          empty={<NoMatch {...query} />}
        />
        <Pager view="runs" query={query} next={data?.next} words={['Newest', 'Older']} />
      </div>
    </>
  );
}

/** The view of dead letters, one by one and in bulk. */
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { LetterPage, LetterRow } from '../wire.js';
import { type Action, ActionButton } from './actions.js';
import { usePolled } from './client.js';
import { formatExact } from './format.js';
import { Badge, Pager, Problem, RunLink, When } from './parts.js';
import { linkTo, type Route, withQuery } from './route.js';
import { useSteadyRows } from './steady-rows.js';

/** A page reads its letters' inputs, which may be large. */
const POLL_MS = 5000;

const lettersIn = (count: number): string => `${formatExact(count)} dead letter${count === 1 ? '' : 's'}`;

function Letter({ letter, gone }: { letter: LetterRow; gone: boolean }): VNode {
  const { id, task, key, at, attempts, attemptCount, instanceId, inputInBrief } = letter;
  const path = `dead-letters/${encodeURIComponent(id)}`;
  const name = `${task} ${key ?? id}`;
  const effect = instanceId
    ? 'Its workflow will go on without this compensation.'
    : 'It cannot be replayed afterwards.';
  const confirm = {
    question: `Discard ${name}?`,
    detail: `Its input is ${inputInBrief}. ${effect}`,
    verb: 'Discard it',
  };
  return (
    <article class={gone ? 'letter gone' : 'letter'} aria-label={`${task} ${id}`} inert={gone}>
      <details>
        <summary>
          <span class="names">
            <b>{task}</b>
            <span class="mono">{key ?? id}</span>
            <span class="faint">
              {attemptCount} {attemptCount === 1 ? 'attempt' : 'attempts'}
            </span>
            {at !== undefined && <When at={at} />}
          </span>
          <code class="faint">{inputInBrief}</code>
          <code class="cause">{attempts.at(-1)?.brief}</code>
        </summary>
        <p>
          {at === undefined ? `Item ${id}` : <RunLink id={id} />}
          {instanceId && (
            <>
              {' '}
              compensates a step of <RunLink id={instanceId} />
            </>
          )}
        </p>
        <h3>Attempts</h3>
        <ol start={attemptCount - attempts.length + 1}>
          {attempts.map(({ reason, brief }, index) => (
            <li key={index}>
              <Badge state={reason} /> <code>{brief}</code>
            </li>
          ))}
        </ol>
        <h3>Input</h3>
        <pre>{letter.input}</pre>
        <h3>Last error</h3>
        <pre>{letter.error}</pre>
      </details>
      <div class="controls">
        <ActionButton action={{ path: `${path}/replay`, done: `Queued ${name} again.` }}>Replay</ActionButton>
        <ActionButton action={{ path: `${path}/discard`, done: `Discarded ${name}.`, confirm }} tone="danger">
          Discard
        </ActionButton>
      </div>
    </article>
  );
}

function BulkControls({ task, count }: { task: string | undefined; count: number }): VNode {
  const which = `${lettersIn(count)} of ${task ?? 'every task'}`;
  const replay: Action = {
    path: 'replay-all',
    body: { task },
    done: (answer) => `Queued ${lettersIn(answer.count)} again.`,
    confirm: { question: `Replay ${which}?`, detail: 'Each runs again, with fresh attempts.', verb: 'Replay them' },
  };
  const detail = 'They cannot be replayed afterwards, and a workflow goes on without a discarded compensation.';
  const discard: Action = {
    path: 'discard-all',
    body: { task },
    done: (answer) => `Discarded ${lettersIn(answer.count)}.`,
    confirm: { question: `Discard ${which}?`, detail, verb: 'Discard them' },
  };
  return (
    <div class="controls">
      <ActionButton action={replay}>Replay all</ActionButton>
      <ActionButton action={discard} tone="danger">
        Discard all
      </ActionButton>
    </div>
  );
}

function Letters({ query }: { query: Route['query'] }): VNode {
  const { task } = query;
  const { data, error } = usePolled<LetterPage>(withQuery('dead-letters', query), POLL_MS);
  const { shown, newer, catchUp, setPointedAt } = useSteadyRows(data);
  const counts = data?.counts.toSorted((a, b) => a.task.localeCompare(b.task)) ?? [];
  const total = counts.reduce((sum, { count }) => sum + count, 0);
  const matching = task === undefined ? total : (counts.find((each) => each.task === task)?.count ?? 0);
  const isPastTheEnd = query.after !== undefined && data?.rows.length === 0;
  useEffect(() => {
    if (isPastTheEnd) location.replace(linkTo('dead-letters', { task }));
  }, [isPastTheEnd]);
  const empty = total === 0 ? 'There are no dead letters.' : `${task} has none of the ${lettersIn(total)}.`;
  return (
    <>
      <div class="heading">
        <h1>Dead letters</h1>
        <button type="button" class={newer > 0 ? undefined : 'absent'} onClick={catchUp}>
          Show newer
        </button>
      </div>
      <div class="filters">
        <nav class="chips" aria-label="Task">
          {[{ task: undefined, count: total }, ...counts].map((each) => (
            <a
              key={each.task ?? ''}
              href={linkTo('dead-letters', { task: each.task })}
              aria-current={each.task === task}
            >
              {each.task ?? 'all'} <small>{data && formatExact(each.count)}</small>
            </a>
          ))}
        </nav>
        {matching > 0 && <BulkControls task={task} count={matching} />}
      </div>
      <Problem error={error} />
      <div class="card" onPointerEnter={() => setPointedAt(true)} onPointerLeave={() => setPointedAt(false)}>
        {shown.length === 0 && !error && (
          <p class="empty">{data && !isPastTheEnd && matching === 0 ? empty : 'Loading…'}</p>
        )}
        {shown.map(({ row, gone }) => (
          <Letter key={row.id} letter={row} gone={gone} />
        ))}
        <Pager view="dead-letters" query={query} next={data?.next} words={['Newest', 'Older']} />
      </div>
    </>
  );
}

export function DeadLettersView({ query }: { query: Route['query'] }): VNode {
  return <Letters key={withQuery('', query)} query={query} />;
}

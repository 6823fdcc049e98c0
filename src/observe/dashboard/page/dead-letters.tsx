import type { VNode } from 'preact';
import type { LetterRow, Paged } from '../wire.js';
import { ActionButton } from './actions.js';
import { usePolled } from './client.js';
import { Badge, Pager, Problem, RunLink, When } from './parts.js';
import { type Route, withQuery } from './route.js';

/** A page reads its letters' inputs, which may be large. */
const POLL_MS = 5000;

function Letter({ letter }: { letter: LetterRow }): VNode {
  const { id, task, at, attempts, attemptCount, instanceId } = letter;
  const path = `dead-letters/${encodeURIComponent(id)}`;
  const detail = instanceId
    ? 'Its workflow will go on without this compensation.'
    : 'It cannot be replayed afterwards.';
  const confirm = { question: `Discard this ${task}?`, detail, verb: 'Discard it' };
  return (
    <article class="letter" aria-label={`${task} ${id}`}>
      <details>
        <summary>
          <b>{task}</b>
          <code>{attempts.at(-1)?.brief}</code>
          <span class="faint">
            {attemptCount} {attemptCount === 1 ? 'attempt' : 'attempts'}
          </span>
          {at !== undefined && <When at={at} />}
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
        <ActionButton action={{ path: `${path}/replay`, done: `Queued ${task} again.` }}>Replay</ActionButton>
        <ActionButton action={{ path: `${path}/discard`, done: `Discarded ${task}.`, confirm }} tone="danger">
          Discard
        </ActionButton>
      </div>
    </article>
  );
}

export function DeadLettersView({ query }: { query: Route['query'] }): VNode {
  const { data, error } = usePolled<Paged<LetterRow>>(withQuery('dead-letters', query), POLL_MS);
  return (
    <>
      <h1>Dead letters</h1>
      <Problem error={error} />
      <div class="card">
        {!data?.rows.length && <p class="empty">{data ? 'There are no dead letters.' : 'Loading…'}</p>}
        {data?.rows.map((letter) => (
          <Letter key={letter.id} letter={letter} />
        ))}
        <Pager view="dead-letters" query={query} next={data?.next} words={['Newest', 'Older']} />
      </div>
    </>
  );
}

/** The cards from which an operator answers an instance's waits. Each answers the one wait that it names. */
import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { parseTypedJson } from '../../typed-json.js';
import type { RunDetail, Wait } from '../wire.js';
import { type Action, ActionButton, act, announce } from './actions.js';
import { formatRelative } from './format.js';

function WaitCard({ path, wait, isOpen }: { path: string; wait: Wait; isOpen: boolean }): VNode {
  const label = wait.wait ?? wait.name;
  const [sent, setSent] = useState<string>();
  const signal = (value: unknown): Action => ({
    path: `${path}/signal`,
    body: { name: wait.name, value, wait: wait.wait },
    done() {
      setSent(JSON.stringify(value));
      return `Answered ${label}.`;
    },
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
  const mayAnswer = isOpen && sent === undefined;
  const timeout = wait.until === undefined ? '' : ` It times out ${formatRelative(wait.until)}.`;
  const ending = sent === undefined ? 'It was answered elsewhere, or has ended.' : `You answered ${sent}.`;
  const title = mayAnswer ? `Waiting for ${label}` : `${sent === undefined ? 'Closed' : 'Answered'}: ${label}`;
  return (
    <section class={mayAnswer ? 'card answer' : 'card answer closed'} aria-label={title}>
      <div>
        <h2>{title}</h2>
        <small>{mayAnswer ? `Approve sends true, and Reject sends false.${timeout}` : ending}</small>
      </div>
      <form class={mayAnswer ? 'controls' : 'controls absent'} onSubmit={send}>
        <span class="verdicts">
          <ActionButton action={signal(true)} tone="primary">
            Approve
          </ActionButton>
          <ActionButton action={signal(false)}>Reject</ActionButton>
        </span>
        <input name="value" required placeholder="Or any JSON value" aria-label="JSON value" autocomplete="off" />
        <button type="submit">Send</button>
      </form>
    </section>
  );
}

/** A card keeps its place once it has closed, so that the next wait's buttons never come up under a second press. */
export function Waits({ path, run }: { path: string; run: RunDetail }): VNode {
  const seen = useRef(new Map<string, Wait>()).current;
  const open = new Set<string>();
  for (const wait of run.waitingFor ?? []) {
    if (wait.type !== 'signal') continue;
    seen.set(wait.wait ?? wait.name, wait);
    if (!wait.answered) open.add(wait.wait ?? wait.name);
  }
  return (
    <>
      {[...seen].map(([label, wait]) => (
        <WaitCard key={label} path={path} wait={wait} isOpen={open.has(label)} />
      ))}
    </>
  );
}

/** Carries out an operator's changes: their buttons, the question before one, and the notice after it. */
import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { request, revision } from './client.js';
import { Shared, useShared } from './shared.js';

const NOTICE_MS = 5000;

/** What the server says of a change: how many it touched, or whether a run was there already. */
interface Answer {
  count: number;
  duplicate: boolean;
}

/** A change that an operator can make. */
export interface Action {
  path: string;
  body?: object;
  /** Announced when it has been made. */
  done: string | ((answer: Answer) => string);
  /** For what cannot be undone. */
  confirm?: { question: string; detail: string; verb: string };
}

const notice = new Shared<{ text: string; failed: boolean } | undefined>(undefined);
const unconfirmed = new Shared<Action | undefined>(undefined);
const underWay = new Set<string>();

export function announce(text: string, failed = false): void {
  notice.set({ text, failed });
}

async function perform({ path, body = {}, done }: Action): Promise<void> {
  if (underWay.has(path)) return;
  underWay.add(path);
  try {
    const answer = await request<Answer>(path, body);
    announce(typeof done === 'string' ? done : done(answer));
    // The control is about to go. Without this, a second press could reach it, and the keyboard would lose its place.
    document.querySelector('main')?.focus({ preventScroll: true });
  } catch (error) {
    announce((error as Error).message, true);
  }
  underWay.delete(path);
  revision.set(revision.value + 1);
}

export function act(action: Action): void {
  if (action.confirm) unconfirmed.set(action);
  else void perform(action);
}

export function ActionButton(props: { action: Action; tone?: 'primary' | 'danger'; children: string }): VNode {
  // The second click of a double click may land on another row's button, once the first row has gone.
  const click = ({ detail }: MouseEvent): void => void (detail < 2 && act(props.action));
  return (
    <button type="button" class={props.tone} onClick={click}>
      {props.children}
    </button>
  );
}

export function Notice(): VNode {
  const shown = useShared(notice);
  useEffect(() => {
    const timer = shown && setTimeout(() => notice.set(undefined), shown.failed ? 2 * NOTICE_MS : NOTICE_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return <div role="status">{shown && <p class={shown.failed ? 'notice failed' : 'notice'}>{shown.text}</p>}</div>;
}

export function Confirmation(): VNode | null {
  const action = useShared(unconfirmed);
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), [action]);
  if (!action?.confirm) return null;
  const closed = (): void => {
    if (dialog.current?.returnValue === 'yes') void perform(action);
    unconfirmed.set(undefined);
  };
  return (
    <dialog ref={dialog} onClose={closed} aria-labelledby="question">
      <h2 id="question">{action.confirm.question}</h2>
      <p>{action.confirm.detail}</p>
      <div class="controls">
        <button type="button" onClick={() => dialog.current?.close('no')}>
          Keep it
        </button>
        <button type="button" class="danger" onClick={() => dialog.current?.close('yes')}>
          {action.confirm.verb}
        </button>
      </div>
    </dialog>
  );
}

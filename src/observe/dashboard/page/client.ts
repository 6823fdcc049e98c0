/** Makes the page's requests to the dashboard's server. */
import { useEffect, useState } from 'preact/hooks';
import { Shared } from './shared.js';

const TOKEN_KEY = `skua token ${location.pathname}`;
const PATIENCE_MS = 15_000;

/** Whether the server has refused the token, or the lack of one. */
export const needsToken = new Shared(false);
/** Goes up when what the page shows has become out of date. */
export const revision = new Shared(0);

export function setToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
  needsToken.set(false);
  revision.set(revision.value + 1);
}

/** Keeps the token only if the server takes it. */
export async function unlock(token: string): Promise<void> {
  await request('token', {}, token);
  setToken(token);
}

const storedToken = (): string => sessionStorage.getItem(TOKEN_KEY) ?? '';

/** Reads `path`, or with a body posts to it. Paths are relative, so that a proxy can put the page under a prefix. */
export async function request<Answer>(path: string, body?: object, token = storedToken()): Promise<Answer> {
  const response = await fetch(`api/${path}`, {
    method: body ? 'POST' : 'GET',
    headers: /^[!-~]+$/.test(token) ? { Authorization: `Bearer ${token}` } : {},
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error('The dashboard’s server does not answer.');
  });
  if (response.status === 401) needsToken.set(true);
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server answered with status ${response.status}.`);
}

/** The last answer, which stays while `error` says why there is no newer one. */
export interface Polled<Answer> {
  data?: Answer;
  error?: string;
}

/** Keeps an answer fresh while the page is visible. `load` must depend on nothing but `path`. */
export function usePolled<Answer>(
  path: string,
  everyMs = 2000,
  load: (path: string, last: Answer | undefined) => Promise<Answer> = (path) => request(path),
): Polled<Answer> {
  const [state, setState] = useState<Polled<Answer> & { path?: string }>({});
  useEffect(() => {
    let data: Answer | undefined;
    let timer: ReturnType<typeof setTimeout>;
    let turn = 0;
    const poll = async (): Promise<void> => {
      clearTimeout(timer);
      const mine = ++turn;
      if (document.hidden && data !== undefined) return;
      const next = await load(path, data).then(
        (answer) => ({ data: answer }),
        (error: Error) => ({ data, error: error.message }),
      );
      if (mine !== turn) return;
      data = next.data;
      setState({ ...next, path });
      timer = setTimeout(poll, everyMs);
    };
    void poll();
    const unfollow = revision.follow(poll);
    document.addEventListener('visibilitychange', poll);
    return () => {
      turn++;
      clearTimeout(timer);
      unfollow();
      document.removeEventListener('visibilitychange', poll);
    };
  }, [path]);
  return state.path === path ? state : {};
}

/** Reads and writes the page's place in the address bar. */
import { setToken } from './client.js';
import { Shared } from './shared.js';

/** Where the page is, kept in the address's fragment so that links, reloading and the back button work. */
export interface Route {
  view: string;
  query: Record<string, string>;
}

export function withQuery(path: string, query: Record<string, string | undefined> = {}): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given)}`;
}

export const linkTo = (view: string, query?: Record<string, string | undefined>): string =>
  withQuery(`#/${view}`, query);

function read(): Route {
  if (location.hash.startsWith('#token=')) {
    setToken(new URLSearchParams(location.hash.slice(1)).get('token') ?? '');
    // Out of the address bar, and so out of screenshots and copied links.
    history.replaceState(null, '', linkTo(''));
  }
  const [, view = '', query = ''] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = new Shared(read());
addEventListener('hashchange', () => route.set(read()));

/** Reads the path of a store or a backup. It may be a database's address, with its password, so no message repeats it. */
import { sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { invalidOption } from '../../options/checks.js';
import { hrefOf } from '../../platform/urls.js';

const STORE = 'The option "store"';
/** As in libpq's `host=db password=…` and ADO.NET's `Server=db;Password=…`. */
const CONNECTION_KEYWORD = /(?:^|[\s;'"])(?:host|server|dbname|database|user|password|pwd)\s*=/i;

/** Whether the text is a URL other than a file's, perhaps quoted or after `jdbc:`, or a list of connection keywords. */
export function isAddress(text: string): boolean {
  return !text.startsWith('file:') && (/\w{2}:\/\//.test(text) || CONNECTION_KEYWORD.test(text));
}

/** The path of the file that a user has named. `what` is how an error refers to it. */
export function pathOf(location: unknown, what = STORE): string {
  const text = hrefOf(location);
  const isStore = what === STORE;
  if (typeof text !== 'string' || text.trim() === '' || text.includes('\0')) {
    throw invalidOption(`${what} must be the path of a file${isStore ? ', or what postgres(url) returns' : ''}.`);
  }
  if (isAddress(text)) {
    const remedy = isStore ? 'For PostgreSQL, give it postgres(url) from skua/postgres.' : 'Give the path of a file.';
    throw invalidOption(`${what} is an address. ${remedy}`);
  }
  // An environment file can leave these on a value, and a new, empty store would be made beside the real one.
  if (/^[\s'"]|[\s'"]$/.test(text)) {
    throw invalidOption(`${what} starts or ends with a quote, a space or a line ending. Remove it.`);
  }
  const path = text.startsWith('file:') ? pathInUrl(text, what) : text;
  if (path === ':memory:') throw invalidOption(`${what} must be a file: work in memory would not outlive the process.`);
  return path;
}

/** Resolving `new/` or `new/.` would drop its end, and the copy would be a file called `new`. */
export function backupPathOf(location: unknown): string {
  const what = 'The path of a backup';
  const path = pathOf(location, what);
  if (/(?:^|\/)\.{0,2}$/.test(path.replaceAll(sep, '/'))) {
    throw invalidOption(`${what} names a directory. Add the name of the new file.`);
  }
  return path;
}

/** SQLite and Prisma write a relative path as `file:jobs.db`, which the URL standard would put in the root. */
function pathInUrl(url: string, what: string): string {
  try {
    if (/[?#]/.test(url)) throw new Error('it has parameters');
    return url.startsWith('file:/') ? fileURLToPath(url) : decodeURIComponent(url.slice('file:'.length));
  } catch {
    throw invalidOption(`${what} is a file: URL with a host, parameters or a bad escape. Give a path.`);
  }
}

// Reads the option `store` as the path of a file.
// What is given as a store's file may be a database's address, with its password. No message here repeats it.
import { fileURLToPath } from 'node:url';
import { invalidOption } from '../../options/checks.js';

/** As in libpq's `host=db password=…` and ADO.NET's `Server=db;Password=…`. */
const CONNECTION_KEYWORD = /(?:^|[\s;'"])(?:host|server|dbname|database|user|password|pwd)\s*=/i;

/** Whether the text is a URL other than a file's, perhaps quoted or after `jdbc:`, or a list of connection keywords. */
export function isAddress(text: string): boolean {
  return !text.startsWith('file:') && (/\w{2}:\/\//.test(text) || CONNECTION_KEYWORD.test(text));
}

/** The path of the file that the option `store` names. */
export function pathOf(location: unknown): string {
  const text = location instanceof URL ? location.href : location;
  if (typeof text !== 'string' || text.trim() === '' || text.includes('\0')) {
    throw invalidOption('The option "store" must be the path of a file, or what postgres(url) returns.');
  }
  if (isAddress(text)) {
    throw invalidOption('The option "store" is an address. For PostgreSQL, give it postgres(url) from skua/postgres.');
  }
  // An environment file can leave these on a value, and a new, empty store would be made beside the real one.
  if (/^[\s'"]|[\s'"]$/.test(text)) {
    throw invalidOption('The option "store" starts or ends with a quote, a space or a line ending. Remove it.');
  }
  const path = text.startsWith('file:') ? pathInUrl(text) : text;
  if (path === ':memory:') {
    throw invalidOption('The option "store" must be a file: work in memory would not outlive the process.');
  }
  return path;
}

/** SQLite and Prisma write a relative path as `file:jobs.db`, which the URL standard would put in the root. */
function pathInUrl(url: string): string {
  try {
    if (/[?#]/.test(url)) throw new Error('it has parameters');
    return url.startsWith('file:/') ? fileURLToPath(url) : decodeURIComponent(url.slice('file:'.length));
  } catch {
    throw invalidOption('The option "store" is a file: URL with a host, parameters or a bad escape. Give a path.');
  }
}

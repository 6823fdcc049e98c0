// Compresses and hashes every file of a folder while killing workers, and checks each result against a serial run.
//   npm start [-- folder]
// `npm start` compiles it first, so that a killed worker's replacement does not wait for a TypeScript loader.
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { formatCount, formatDuration, formatNumber } from '../../src/toolkit/figures.js';
import { formatTable, printable } from '../../src/toolkit/terminal.js';
import { audit } from './audit.js';
import { type Folder, hasChanged, listFolder } from './folder.js';
import { runSerially, runWithKills } from './runs.js';

const USAGE = 'Usage: npm start [-- folder]\nThe folder is only read. Without one, the job reads node_modules.';
const MAX_LISTED = 5;
const LIST_FAILURES: Record<string, string> = {
  ENOENT: 'there is no such folder',
  ENOTDIR: 'it is not a folder',
  EACCES: 'permission is denied',
};

function stop(message: string): never {
  console.error(message);
  return process.exit(2);
}

function chooseRoot([name, ...rest]: string[]): string {
  if (name === undefined) return fileURLToPath(new URL('../../node_modules', import.meta.url));
  if (name === '--help' || name === '-h') {
    console.log(USAGE);
    process.exit(0);
  }
  if (rest.length > 0) stop(`Name one folder, in quotes if it has spaces.\n${USAGE}`);
  // npm runs a script in the package's folder, and says in INIT_CWD where the user is.
  return resolve(process.env.npm_lifecycle_event === 'start' ? (process.env.INIT_CWD ?? '') : '', name);
}

function openFolder(root: string): Folder {
  try {
    return listFolder(root);
  } catch (error) {
    const { code = '', message } = error as NodeJS.ErrnoException;
    return stop(printable(`Cannot read ${root}: ${LIST_FAILURES[code] ?? message}.`));
  }
}

function printList(heading: string, entries: string[]): void {
  if (entries.length === 0) return;
  console.log(`${heading} (${entries.length}):`);
  for (const entry of entries.slice(0, MAX_LISTED)) console.log(`  ${printable(entry)}`);
  if (entries.length > MAX_LISTED) console.log(`  and ${entries.length - MAX_LISTED} more`);
}

const formatBytes = (bytes: number): string =>
  bytes < 1e6 ? `${formatNumber(bytes / 1e3)} kB` : `${Number((bytes / 1e6).toFixed(1)).toLocaleString('en-US')} MB`;

const root = chooseRoot(process.argv.slice(2));
const folder = openFolder(root);
console.log(`${printable(root)}: ${formatCount(folder.files, 'file')}, ${formatBytes(folder.bytes)}`);
if (folder.notFiles > 0) console.log(`Links and special files left out: ${folder.notFiles}`);
printList(
  'Could not be read',
  [...folder.unreadable].map(([path, code]) => `${path} (${code})`),
);
if (folder.files === 0) {
  console.log('There is nothing to compress.');
  process.exit(0);
}

const serial = runSerially(folder.parts);
const pooled = await runWithKills(folder.parts);
const { lost, doubleAcked, different } = audit(folder.parts, serial.outcomes, pooled.results, pooled.acks);

const pathsOf = (parts: { path: string }[]): string[] => [...new Set(parts.map((part) => part.path))];
const changed = new Set(pathsOf(different).filter((path) => hasChanged(folder, path)));
const wrong = pathsOf(different).filter((path) => !changed.has(path));
const compressedBytes = serial.outcomes.reduce((sum, outcome) => sum + ('bytes' in outcome ? outcome.bytes : 0), 0);

console.log(
  `\n${formatTable([
    ['compressed to', formatBytes(compressedBytes)],
    ['serial', formatDuration(serial.ms)],
    [`skua, ${formatCount(pooled.threads, 'thread')}`, formatDuration(pooled.ms)],
    ['speed-up', `${(serial.ms / pooled.ms).toFixed(2)}×`],
    ['kills', String(pooled.kills)],
    ['redeliveries', String(pooled.redeliveries)],
    ['lost', String(lost)],
    ['double-acked', String(doubleAcked)],
    ['wrong results', String(wrong.length)],
  ])}\n`,
);
printList(
  'Failed while being read',
  pathsOf(folder.parts.filter((_, index) => 'unreadable' in serial.outcomes[index])),
);
printList('Changed between the two runs, so not compared', [...changed]);
printList('Different from the serial run', wrong);
printList('Rejected', pooled.errors.map(String));

const passed = lost + doubleAcked + wrong.length === 0;
console.log(passed ? 'Every item was acked once, with the result of the serial run.' : 'The check failed.');
process.exitCode = passed ? 0 : 1;

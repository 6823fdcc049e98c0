/** Defines `lines(path)`: an async iterable that the parallel loops recognise, so that their workers read the file. */
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeError } from '../../../api/errors.js';
import { UNSENDABLE } from '../../../api/unsendable.js';
import { invalidOption, isRecord, mustBe } from '../../../options/checks.js';
import { hrefOf } from '../../../platform/urls.js';
import { closeFile, openFile } from './file.js';
import { LineScanner, linesOf } from './scanner.js';

/** A registered symbol, so that a pool knows the lines of another copy of the package. */
const PATH = Symbol.for('skua.lines');
/** A file's name may have a colon in it, so a string is a URL only if slashes follow. */
const URL_START = /^(file:\/|[a-z][a-z\d+.-]+:\/\/)/i;

/** The file behind a loop's inputs, if they came from `lines`. */
export function pathOfLines(inputs: unknown): string | undefined {
  return Object(inputs)[PATH];
}

async function* readEach(path: string): AsyncGenerator<string> {
  const opening = openFile(path);
  try {
    const scanner = new LineScanner(await opening);
    while (scanner.hasLines || (await scanner.read())) for (const line of linesOf(scanner.take(Infinity))) yield line;
  } finally {
    await closeFile(opening);
  }
}

class Lines implements AsyncIterable<string> {
  readonly [PATH]: string;

  constructor(path: string) {
    this[PATH] = path;
  }

  [Symbol.asyncIterator](): AsyncGenerator<string> {
    return readEach(this[PATH]);
  }

  get [Symbol.toStringTag](): string {
    return 'Lines';
  }

  get [UNSENDABLE](): string {
    return 'lines() gives the inputs of map, stream or reduce. For one task to read the file, send its path';
  }
}

function absolutePath(path: unknown): string {
  if (typeof path === 'string' && path !== '' && !URL_START.test(path)) return resolve(path);
  const href = hrefOf(path);
  if (typeof href !== 'string' || !/^file:/i.test(href)) {
    throw mustBe('The path of lines', 'a path or a file: URL', href);
  }
  try {
    return fileURLToPath(href);
  } catch (cause) {
    throw invalidOption(`The path of lines, ${href}, names no local file: ${describeError(cause)}`, cause);
  }
}

/**
 * The lines of a UTF-8 file, without their ends or a byte-order mark. As the inputs of `reduce`, `map` or `stream`, they
 * are read and decoded by the workers. Each use opens the file anew.
 */
export function lines(path: string | URL): AsyncIterable<string>;
export function lines(path: string | URL, options?: unknown): AsyncIterable<string> {
  // `paths.map(lines)` passes an index, which is no mistake.
  if (isRecord(options) || typeof options === 'string') throw invalidOption('lines takes a path, and no options');
  return new Lines(absolutePath(path));
}

/** Reads the files that `--input` and `--worker-data` name, in whichever encoding an editor has saved them. */
import { createReadStream } from 'node:fs';
import { describeError } from '../api/errors.js';
import { UsageError } from '../toolkit/command.js';

const INPUT_FORMATS = ['json', 'text', 'bytes'] as const;
export type InputFormat = (typeof INPUT_FORMATS)[number];

type Parser = (json: string) => unknown;

export const MAX_INPUT_BYTES = 256 * 2 ** 20;

const READ_FAILURES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
};

export function parseInputFormat(text: string): InputFormat {
  const format = INPUT_FORMATS.find((known) => known === text.toLowerCase());
  if (format) return format;
  throw new UsageError(`--input-as takes ${INPUT_FORMATS.join(', ')}, not "${text}".`);
}

/** Reads a task's input from a file, or from standard input if `path` is `-`. */
export async function readInput(
  path: string,
  format: InputFormat,
  option = '--input',
  parse?: Parser,
): Promise<unknown> {
  const name = path === '-' ? 'standard input' : path;
  const bytes = await readBytes(
    path === '-' ? process.stdin : createReadStream(path, { highWaterMark: 2 ** 20 }),
    name,
  );
  if (format === 'bytes') return bytes;
  const content = decodeText(bytes, name);
  return format === 'text' ? content : parseJson(content, name, option, parse);
}

/** Takes a JSON object or array as it is written, and anything else as the name of a JSON file. */
export async function readWorkerData(given: string | undefined): Promise<unknown> {
  const option = '--worker-data';
  if (given === undefined) return undefined;
  return /^\s*[{[]/.test(given) ? parseJson(given, option, option) : readInput(given, 'json', option);
}

async function readBytes(source: AsyncIterable<Buffer>, name: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of source) {
      size += chunk.length;
      if (size > MAX_INPUT_BYTES) throw new Error(`it is larger than ${MAX_INPUT_BYTES / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
  } catch (error) {
    const reason = READ_FAILURES[(error as NodeJS.ErrnoException).code ?? ''] ?? describeError(error);
    throw new UsageError(`cannot read ${name}: ${reason}.`);
  }
  return Buffer.concat(chunks);
}

/** Without a byte-order mark, UTF-16 shows by the zero byte in its first character, which in JSON is ASCII. */
function detectEncoding([first, second]: Buffer): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second > 0)) return 'utf-16be';
  return 'utf-8';
}

function decodeText(bytes: Buffer, name: string): string {
  const encoding = detectEncoding(bytes);
  const refuse = (content: string, index: number): UsageError =>
    new UsageError(
      `${name} is not UTF-8 or UTF-16 text (${locate(content, index)}). ` +
        'Save it as UTF-8, or pass it as a Buffer with --input-as bytes.',
    );
  let content: string;
  try {
    content = new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    // Which legacy code page it is cannot be told from the bytes, and a wrong guess would change the input.
    const lossy = new TextDecoder(encoding).decode(bytes);
    throw refuse(lossy, lossy.indexOf('\ufffd'));
  }
  if (content.includes('\0')) throw refuse(content, content.indexOf('\0'));
  return content;
}

function parseJson(content: string, name: string, option: string, parse: Parser = JSON.parse): unknown {
  // Tools leave a second byte-order mark at the start, and old Windows ones a Ctrl-Z at the end.
  const json = content.replace(/^\ufeff+/, '').trimEnd();
  const source = json.endsWith('\x1a') ? json.slice(0, -1) : json;
  if (source === '') throw new UsageError(`${name} is empty. Leave out ${option} for a task that takes none.`);
  try {
    return parse(source);
  } catch (error) {
    if (error instanceof RangeError) throw new UsageError(`in ${name}, ${error.message}`);
    const reason = describeError(error)
      .replace(/(?: in JSON)? at position (\d+).*/s, (_, index) => ` at ${locate(source, Number(index))}`)
      .replace(/ is not valid JSON$/, '')
      .replace(/\s+/g, ' ');
    throw new UsageError(
      `${name} is not JSON: ${reason}.\n` +
        'JSON has straight double quotes, no comments and no trailing commas.' +
        (option === '--input' ? ' For other files, use --input-as text or --input-as bytes.' : ''),
    );
  }
}

function locate(content: string, index: number): string {
  const lines = content.slice(0, index).split(/\r\n|\r|\n/);
  return `line ${lines.length}, column ${lines[lines.length - 1].length + 1}`;
}

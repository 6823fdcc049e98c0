import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  chmodSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { MAX_LINE_BYTES, readLines } from '../../../codec/lines.js';
import { lines } from '../../../index.js';
import { folderWith, rejection, until, upTo } from '../../fixtures/harness.js';
import { loopPool, readAll } from '../fixtures/pool.js';
import { openFile } from './file.js';

const onLinux = process.platform === 'linux';
const concat = (left, right) => left.concat(right);

function fileWith(content) {
  const path = join(folderWith({}), 'lines.txt');
  writeFileSync(path, content);
  return path;
}

/** Each route from a file to its lines. */
function waysOf(pool) {
  return [
    (source) => readAll(source),
    (source, options) => pool.reduce('echo', source, concat, { initial: [], ...options }),
    (source, options) => pool.reduce('echo', source, concat, { initial: [], grain: 3, ...options }),
    (source, options) => pool.map('echo', source, options),
    (source, options) => readAll(pool.stream('echo', source, options)),
  ];
}

function isOpen(path) {
  return readdirSync('/proc/self/fd').some((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`) === path;
    } catch {
      return false;
    }
  });
}

const TEXTS = [
  ['', []],
  ['\ufeff', []],
  ['\n', ['']],
  ['\ufeff\r\n\r\n', ['', '']],
  ['a', ['a']],
  ['a\r\n\n', ['a', '']],
  ['1,"Ann\rLee"\r\n', ['1,"Ann\rLee"']],
  ['10%\r100%\n', ['10%\r100%']],
  ['\ufeffa\r\n\nþ😀\n\ufeffb\rc\r\r\n\0\u2028\r', ['a', '', 'þ😀', '\ufeffb\rc\r', '\0\u2028\r']],
];

describe('lines', () => {
  test('gives the same lines by every route', async () => {
    const pool = loopPool();
    const many = upTo(9000).map((index) => (index % 4000 === 77 ? '語'.repeat(100_000) : 'é'.repeat(index % 5)));
    for (const [text, expected] of [...TEXTS, [`${many.join('\r\n')}\n`, many]]) {
      const source = lines(pathToFileURL(fileWith(text)));
      for (const way of waysOf(pool)) expect(await way(source)).toEqual(expected);
      expect(await pool.map('echo', source, { maxAttempts: 1 })).toEqual(expected);
    }
    expect(pool.stats().failed).toBe(0);
  });

  test('takes a file: URL as a string, and a name with a colon as a path', async () => {
    const path = join(folderWith({ 'a b#.txt': 'one\ntwo' }), 'a b#.txt');
    expect(await readAll(lines(pathToFileURL(path).href))).toEqual(['one', 'two']);
    await expect(readAll(lines('log:today'))).rejects.toThrow(join(process.cwd(), 'log:today'));
  });

  test('gives each line once, wherever the ranges are cut', async () => {
    for (const [text, expected] of TEXTS) {
      const { file, handle } = await openFile(fileWith(text));
      for (let step = 1; step <= file.size; step++) {
        const starts = upTo(Math.ceil(file.size / step)).map((index) => index * step);
        const ranges = starts.map((start) => ({ file, start, end: Math.min(file.size, start + step) }));
        expect(ranges.flatMap(readLines)).toEqual(expected);
      }
      await handle.close();
    }
  });

  test('names a failed line by its index, and makes a fatal one a dead letter with its text', async () => {
    const pool = loopPool({ maxAttempts: 2 });
    const text = (word) => lines(fileWith(`${'fine\n'.repeat(5000)}${word}\nfine\n`));
    expect(await rejection(pool.map('obey', text('throw')))).toMatchObject({ message: 'told to', index: 5000 });
    expect(await rejection(pool.map('obey', text('exit')))).toMatchObject({ code: 'SKUA_DEAD_LETTER', index: 5000 });
    expect((await rejection(pool.reduce('obey', lines(fileWith(`${'a\nb\n'.repeat(99)}exit`)), concat))).code).toBe(
      'SKUA_DEAD_LETTER',
    );
    expect(pool.deadLetters.list().map(({ input }) => input)).toEqual(['exit', ['exit']]);
  });

  test('in reduce, says on an error which bytes of the file the failed call was given', async () => {
    const pool = loopPool({ maxAttempts: 2 });
    const failure = async (word, options) => {
      const path = fileWith(
        `\ufeff${upTo(120)
          .map((index) => (index === 80 ? word : `é${index}`))
          .join('\r\n')}`,
      );
      const error = await rejection(pool.reduce('obey', lines(path), concat, options));
      expect(error.fileRange.path).toBe(path);
      return [error, `${readFileSync(path).subarray(error.fileRange.start, error.fileRange.end)}`];
    };
    for (const grain of [1, 3]) {
      const [error, text] = await failure('throw', { grain, retryOnError: true });
      expect([error.code, text]).toEqual(['SKUA_DEAD_LETTER', expect.stringContaining('throw\r\n')]);
      expect(text.trimEnd().split('\r\n')).toEqual(pool.deadLetters.list().at(-1).input);
    }
    const [thrown, text] = await failure('throw');
    expect([thrown.constructor, thrown.message, text]).toEqual([Error, 'told to', expect.stringContaining('throw')]);
    expect((await failure('exit'))[1]).toBe('exit\r\n');
    expect(await rejection(pool.reduce('obey', ['throw'], concat))).not.toHaveProperty('fileRange');
  });

  test('refuses what cannot be read, with a code, the path and the cause', async () => {
    const folder = folderWith({});
    const long = fileWith('short\n');
    truncateSync(long, 6 + MAX_LINE_BYTES + 1);
    const refused = [
      [join(folder, 'missing'), 'SKUA_NOT_FOUND', 'There is no file'],
      [folder, 'SKUA_UNREADABLE', 'folder'],
      [fileWith(Buffer.from('ok\nok\nok\ncafé\nok', 'latin1')), 'SKUA_UNREADABLE', /byte 9 .* not UTF-8/],
      [fileWith(Buffer.from('\ufeffwide\n', 'utf16le')), 'SKUA_UNREADABLE', /byte 0 .* not UTF-8/],
      [fileWith(Buffer.from('ok\n😀').subarray(0, -1)), 'SKUA_UNREADABLE', /byte 3 .* not UTF-8/],
      [fileWith(gzipSync('ok\n')), 'SKUA_UNREADABLE', /byte 0 .* if it is compressed/],
      [fileWith('id,name\r1,Ann\r2,Bo'), 'SKUA_UNREADABLE', 'CR alone'],
      [fileWith(`\ufeff${'1,Ann\r'.repeat(400_000)}`), 'SKUA_UNREADABLE', 'CR alone'],
      [long, 'SKUA_TOO_LARGE', /byte 6 .* longer than 64 MiB/],
    ];
    if (onLinux) {
      execFileSync('mkfifo', [join(folder, 'pipe')]);
      refused.push([join(folder, 'pipe'), 'SKUA_UNREADABLE', 'pipe'], ['/proc/self/status', 'SKUA_UNREADABLE', 'size']);
    }
    if (process.getuid?.()) {
      const secret = fileWith('secret');
      chmodSync(secret, 0);
      refused.push([secret, 'SKUA_UNREADABLE', 'EACCES']);
    }
    const ways = waysOf(loopPool());
    for (const [path, code, words] of refused) {
      // The other routes find a long line with the same code as the first.
      for (const way of path === long ? ways.slice(0, 2) : ways) {
        const error = await rejection(way(lines(path)));
        expect([error.code, error.message.includes(path)]).toEqual([code, true]);
        expect(error.message).toMatch(words);
      }
    }
    for (const path of [undefined, '', new URL('data:,text'), 'https://example.com/a.csv', 'file:///a%2Fb']) {
      expect(() => lines(path)).toThrow('The path of lines');
    }
    for (const options of [{ skip: 1 }, 'latin1']) expect(() => lines('a.csv', options)).toThrow('no options');
  });

  test('as the source of a stream, gives the results before a bad line', async () => {
    const seen = [];
    const path = fileWith(Buffer.from(`${'ok\n'.repeat(3000)}café\nok`, 'latin1'));
    const error = await rejection(readAll(loopPool().stream('lengthOf', lines(path)), seen));
    expect([error.code, seen]).toEqual(['SKUA_UNREADABLE', Array(3000).fill(2)]);
  });

  test('ends a loop at a bad line even if it collects failures', async () => {
    const pool = loopPool();
    const source = lines(fileWith(Buffer.from('ok\ncafé\nok', 'latin1')));
    const options = { onError: 'collect' };
    expect((await rejection(pool.map('echo', source, options))).code).toBe('SKUA_UNREADABLE');
    expect((await rejection(readAll(pool.stream('echo', source, options)))).code).toBe('SKUA_UNREADABLE');
  });

  test('fails if the file shrinks meanwhile, and not if it grows or is deleted', async () => {
    const line = 'x'.repeat(999);
    const read = (way, change) => {
      const path = fileWith(`${line}\n`.repeat(1000));
      const changes = [change];
      return way(lines(path), { onProgress: () => changes.pop()?.(path) });
    };
    for (const way of waysOf(loopPool()).slice(1)) {
      const error = await rejection(read(way, (path) => truncateSync(path, 500_000)));
      expect([error.code, error.message]).toEqual(['SKUA_UNREADABLE', expect.stringContaining('shrank')]);
      const growAndDelete = (path) => {
        appendFileSync(path, 'more\n');
        rmSync(path);
      };
      expect(await read(way, growAndDelete)).toEqual(Array(1000).fill(line));
    }
  });

  test.runIf(onLinux)('closes the file however its use ends', async () => {
    const pool = loopPool();
    const path = fileWith('line\n'.repeat(20_000));
    for (const way of waysOf(pool)) await way(lines(path));
    for (const source of [lines(path), pool.stream('echo', lines(path))]) {
      for await (const _ of source) {
        expect(isOpen(path)).toBe(true);
        break;
      }
    }
    await rejection(pool.reduce('echo', lines(path), concat, { onProgress: () => pool.destroy() }));
    await until(() => !isOpen(path));
  });
});

import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { MAX_INPUT_BYTES, readInput } from './input.js';

const folder = mkdtempSync(join(tmpdir(), 'skua-input-'));
const file = join(folder, 'input');
afterAll(() => rmSync(folder, { recursive: true }));

function read(content, format = 'json') {
  writeFileSync(file, content);
  return readInput(file, format);
}

const value = { name: 'Zoë 🐦', sizes: [640, 480] };
const json = JSON.stringify(value, null, 2);
const utf16 = (text) => Buffer.from(text, 'utf16le');

test.each([
  ['UTF-8', json],
  ['a byte-order mark', `\ufeff${json}`],
  ['two byte-order marks', `\ufeff\ufeff${json}`],
  ['CRLF', `${json.replaceAll('\n', '\r\n')}\r\n`],
  ['a closing Ctrl-Z', `${json}\r\n\x1a`],
  ['UTF-16 LE', utf16(`\ufeff${json}`)],
  ['UTF-16 BE', utf16(`\ufeff${json}`).swap16()],
  ['UTF-16 LE with no mark', utf16(json)],
  ['UTF-16 BE with no mark', utf16(json).swap16()],
])('reads JSON saved with %s', async (_, content) => {
  expect(await read(content)).toEqual(value);
});

test('text loses only its byte-order mark, and bytes nothing', async () => {
  expect(await read(utf16('\ufeffZoë\r\n'), 'text')).toBe('Zoë\r\n');
  expect(await read(Buffer.from([0xff, 0xfe, 0]), 'bytes')).toEqual(Buffer.from([0xff, 0xfe, 0]));
});

test.each([
  ['nothing', ' \n', /is empty/],
  ['a trailing comma', '{\r\n "a": 1,\r\n}', /not JSON.*line 3, column 1/],
  ['a legacy code page', Buffer.from('{\n"name": "Zoë"}', 'latin1'), /not UTF-8.*line 2, column 12/],
  ['a picture', Buffer.from('89504e470d0a1a0a0000', 'hex'), /--input-as bytes/],
])('refuses %s, and says where', async (_, content, message) => {
  await expect(read(content)).rejects.toThrow(message);
});

test('refuses a folder, and a file past the limit', async () => {
  await expect(readInput(folder, 'json')).rejects.toThrow('it is a folder');
  writeFileSync(file, '');
  truncateSync(file, MAX_INPUT_BYTES + 1);
  await expect(readInput(file, 'bytes')).rejects.toThrow('larger than 256 MiB');
});

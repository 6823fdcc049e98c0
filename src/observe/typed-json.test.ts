import { expect, test } from 'vitest';
import { parseTypedJson } from './typed-json.js';

test.each([
  ['\ufefftrue\r\n', true],
  ['[9007199254740991, -0.12345678901234567, 1e21]', [2 ** 53 - 1, -0.12345678901234566, 1e21]],
  ['{"id":"\\"9007199254740993"}', { id: '"9007199254740993' }],
])('reads %j', (text, value) => {
  expect(parseTypedJson(text)).toEqual(value);
});

test.each(['9007199254740993', '{"ids":["a",-12345678901234567890]}', '1e999'])('does not round %s', (text) => {
  expect(() => parseTypedJson(text)).toThrow(RangeError);
});

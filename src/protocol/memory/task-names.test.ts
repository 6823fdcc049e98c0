import { expect, test } from 'vitest';
import { MAX_NAME_LENGTH, NO_NAME, TaskNames } from './task-names.js';

test('a reader gets every name back unchanged, in any order and while more are added', () => {
  const units = new Uint16Array(1 << 17);
  const [writer, reader] = [new TaskNames(units), new TaskNames(units)];
  const names = ['', 'größe', '\ud800', 'x'.repeat(MAX_NAME_LENGTH)];
  expect(names.map((name) => writer.add(name))).toEqual([0, 1, 2, 3]);
  expect([2, 0, 3, 1].map((task) => reader.get(task))).toEqual([names[2], names[0], names[3], names[1]]);
  expect(reader.get(writer.add('later'))).toBe('later');
});

test('refuses a name that is too long or does not fit, and still takes a shorter one', () => {
  expect(new TaskNames(new Uint16Array(1 << 17)).add('x'.repeat(MAX_NAME_LENGTH + 1))).toBe(NO_NAME);
  const names = new TaskNames(new Uint16Array(4));
  expect([names.add('four'), names.add('two'), names.add('')]).toEqual([NO_NAME, 0, NO_NAME]);
});

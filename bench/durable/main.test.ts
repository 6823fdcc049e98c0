import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('the durable benchmark takes each of its measurements', () => {
  const output = execFileSync('node_modules/.bin/tsx', ['bench/durable/main.ts', '--quick'], { encoding: 'utf8' });
  expect(output.match(/(yes|no) *$/gm)).toHaveLength(8);
  expect(output).not.toContain('NaN');
}, 120_000);

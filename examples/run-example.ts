import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** For the tests: runs an example as a user would, on the built package, and returns its output if it ends well. */
export function runExample(name: string, args: string[], expectedStatus = 0): string {
  const script = fileURLToPath(new URL(`./${name}/main.ts`, import.meta.url));
  const { status, stdout, stderr } = spawnSync('node_modules/.bin/tsx', [script, ...args], {
    encoding: 'utf8',
    timeout: 50_000,
  });
  if (status !== expectedStatus) throw new Error(`${name} ended with ${status}:\n${stdout}${stderr}`);
  return stdout + stderr;
}

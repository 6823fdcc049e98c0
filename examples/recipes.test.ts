// Follows each recipe as a reader would: saves its files in an empty project, types its commands, and compares the output.
import { exec, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { type Snippet, snippetsOf } from '../scripts/snippets.js';

const recipes = readdirSync('docs/recipes').filter((name) => name !== 'README.md');
const root = mkdtempSync(join(tmpdir(), 'skua-recipes-'));
afterAll(() => rmSync(root, { recursive: true }));

/** Without the test runner's variables, some of which colour the output. */
const env = { PATH: [dirname(process.execPath), process.env.PATH].join(delimiter) };

/** A project with the page's files. Its only packages are the built skua, tsx, and those that the page installs. */
function projectFor(snippets: Snippet[]): string {
  const folder = mkdtempSync(join(root, 'project-'));
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  mkdirSync(join(folder, 'node_modules'));
  symlinkSync(resolve('.'), join(folder, 'node_modules/skua'));
  const installed = snippets.flatMap(({ code }) => /^npm install ([\w -]+)$/m.exec(code)?.[1].split(' ') ?? []);
  for (const name of ['tsx', ...installed])
    symlinkSync(resolve('node_modules', name), join(folder, 'node_modules', name));
  for (const { fileName, code } of snippets) if (fileName) writeFileSync(join(folder, fileName), code);
  return folder;
}

function commandsIn(snippets: Snippet[]): { command: string; output: string }[] {
  return snippets
    .filter(({ language }) => language === 'console')
    .flatMap(({ code }) => [...code.matchAll(/^\$ (.*)\n((?:(?!\$ ).*\n)*)/gm)])
    .map(([, command, output]) => ({ command, output }));
}

/** Starts the same programs as npx and tsx would, and saves the time that their own processes take. */
const withoutLaunchers = (command: string): string =>
  command.replace(/^npx tsx /, 'node --import tsx ').replace(/^npx skua /, 'node node_modules/skua/dist/cli.js ');

function startInBackground(command: string, cwd: string): void {
  const child = spawn(`exec ${command}`, { cwd, env, shell: true, stdio: 'inherit' });
  const exited = once(child, 'exit');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await exited;
  });
}

test.each(['README.md', ...recipes.map((name) => `docs/recipes/${name}`)])('%s prints what it shows', async (page) => {
  const snippets = snippetsOf(page);
  const cwd = projectFor(snippets);
  const commands = commandsIn(snippets);
  expect(commands.some(({ output }) => output !== '')).toBe(true);

  for (const { command, output } of commands) {
    const line = withoutLaunchers(command);
    if (line.endsWith(' &')) {
      startInBackground(line.slice(0, -2), cwd);
      continue;
    }
    const { stdout, stderr } = await promisify(exec)(line, { cwd, env, timeout: 55_000 });
    expect(stdout.trimEnd(), `${command}\n${stderr}`).toBe(output.trimEnd());
    expect(stderr).not.toContain('SkuaWarning');
  }
});

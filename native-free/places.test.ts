import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { EDGE_NODES, environment, install, NODES, run, scratchFolder, withVersions } from './project.js';

const root = scratchFolder();
const everyNode = withVersions([...NODES, ...EDGE_NODES]);
const bin = (name) => join(root, 'node_modules', '.bin', name);
const runNode = (folder, ...args) => run(join(root, folder), process.execPath, ...args);

/** What smoke/main.mjs prints when every check has passed. */
const SMOKE_OUTPUT = 'written by a task';

beforeAll(() => install('places', root, inject('tarball')));
afterAll(() => rm(root, { recursive: true, force: true }));

/** How often each function of the only file in a coverage report was called. */
async function coveredCalls(folder) {
  const [file] = Object.values(JSON.parse(await readFile(join(root, folder, 'coverage-final.json'), 'utf8')));
  return Object.values(file.f);
}

test.each(['node', 'jsdom'])("Jest's %s environment runs both kinds of pool, with mocks and coverage", async (name) => {
  const coverage = ['--coverage', `--coverageDirectory=coverage-${name}`];
  const output = await runNode('.', bin('jest'), '--runInBand', '--json', `--env=${name}`, ...coverage);
  expect(JSON.parse(output)).toMatchObject({ success: true, numPassedTestSuites: 3, numPendingTests: 0 });
  expect(await coveredCalls(`coverage-${name}`)).toEqual([1, 0]);
});

test("vitest's mocks and coverage reach a task in a test pool", async () => {
  const coverage = ['--coverage', '--coverage.reporter=json', '--coverage.include=prices.mjs'];
  await runNode('vitest', bin('vitest'), 'run', ...coverage);
  expect(await coveredCalls('vitest/coverage')).toEqual([1, 0]);
});

describe('under ts-node, a task module keeps its decorator metadata', () => {
  test.each(withVersions(NODES))('with -r ts-node/register on Node $version', async ({ node }) => {
    expect(await run(join(root, 'ts-node'), node, '-r', 'ts-node/register', 'main.ts')).toBe('Number');
  });

  test('with the ts-node command', async () => {
    expect(await runNode('ts-node', bin('ts-node'), 'main.ts')).toBe('Number');
  });
});

// The flag came with 22.16 and 23.10.
const withConfigFile = everyNode.filter(({ version }) => /^(22\.(1[6-9]|[2-9]\d)|2[4-9]|[3-9]\d)\./.test(version));

describe.each(withConfigFile)('a worker has the preloads of its main thread on Node $version', ({ node }) => {
  const folder = join(root, 'config-file');

  test.each(['--experimental-config-file=node.config.json', '--experimental-default-config-file'])(
    'with %s',
    async (flag) => {
      const loaded = ['required', 'imported', 'flagged'];
      const output = await run(folder, node, flag, '--import=./flagged.mjs', 'main.mjs');
      expect(JSON.parse(output)).toEqual({ main: loaded, worker: loaded });
    },
  );

  test('with NODE_OPTIONS beside the file', async () => {
    const variable = 'NODE_OPTIONS=--import=./flagged.mjs';
    const output = await run(folder, 'env', variable, node, '--experimental-default-config-file', 'main.mjs');
    const { main, worker } = JSON.parse(output);
    expect(main).toContain('flagged');
    expect(worker).toEqual(main);
  });
});

test.each(everyNode)('the smoke program passes on Node $version', async ({ node }) => {
  expect(await run(root, node, 'smoke/main.mjs')).toBe(SMOKE_OUTPUT);
});

test.each([
  ['deno', ['run', '--allow-all']],
  ['bun', ['--no-install']],
])('the smoke program passes on %s, which loads TypeScript itself', async (name, flags) => {
  expect(await run(root, bin(name), ...flags, 'smoke/main.mjs')).toBe(SMOKE_OUTPUT);
  expect(await run(root, bin(name), ...flags, 'smoke/typed.mts')).toBe('north');
});

describe('in a production build of Next.js', () => {
  let origin = '';
  const get = async (route) => (await fetch(`${origin}/${route}`)).json();

  beforeAll(async () => {
    await runNode('next', bin('next'), 'build');
    const server = spawn(process.execPath, [bin('next'), 'start', '--hostname=127.0.0.1', '--port=0'], {
      cwd: join(root, 'next'),
      env: environment(),
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(server, 'exit');
    for await (const line of createInterface(server.stdout)) {
      origin ||= /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0] ?? '';
      if (line.includes('Ready')) break;
    }
    server.stdout.resume();
    return async () => {
      server.kill('SIGKILL');
      await exited;
    };
  });

  test("a task module is named by its path from the project's folder", async () => {
    expect(await get('by-path')).toEqual({ square: 9, attempt: 1 });
  });

  test('the error for a URL gives that form', async () => {
    expect(await get('by-url')).toEqual({
      code: 'SKUA_LOAD_FAILED',
      message: expect.stringContaining("createPool('./workers/tasks.mjs')"),
    });
  });
});

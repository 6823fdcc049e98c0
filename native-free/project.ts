import { execFile, execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { cp, mkdir, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const REPOSITORY: string = fileURLToPath(new URL('..', import.meta.url));

/** What the `esm` and `commonjs` projects print. */
export const JOB = { digest: '6dd79436', squares: [1, 4, 9], moved: 16, durable: 16, piscina: 25, metrics: true };

const listedIn = (variable: string): string[] => process.env[variable]?.split(delimiter).filter(Boolean) ?? [];

/** The Node binaries to run the consumers on: this one, and those that `SKUA_NODES` lists. */
export const NODES: string[] = [process.execPath, ...listedIn('SKUA_NODES')];

/** The oldest and newest versions, which run only the smoke program. */
export const EDGE_NODES: string[] = listedIn('SKUA_EDGE_NODES');

const NO_TELEMETRY = { NEXT_TELEMETRY_DISABLED: '1', DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' };

export function withVersions(nodes: string[]): { node: string; version: string }[] {
  return nodes.map((node) => ({
    node,
    version: execFileSync(node, ['-p', 'process.versions.node']).toString().trim(),
  }));
}

/** A new folder whose name has spaces and accents, as many users' paths do. */
export function scratchFolder(): string {
  return mkdtempSync(join(tmpdir(), 'skua café '));
}

/** The environment of a consumer's programs. npm's settings for this repository's own script are not passed on. */
export function environment(): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local)|VITEST|NODE_ENV|NODE_OPTIONS)/.test(name),
  );
  return { ...Object.fromEntries(inherited), ...NO_TELEMETRY };
}

/** Resolves to the command's standard output. */
export async function run(folder: string, command: string, ...args: string[]): Promise<string> {
  try {
    const { stdout } = await promisify(execFile)(command, args, {
      cwd: folder,
      env: environment(),
      timeout: 590_000,
      killSignal: 'SIGKILL',
    });
    return stdout.trim();
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${(error as { stdout?: string }).stdout}`);
  }
}

/** Copies a consumer project to `folder` and installs skua into it, as a user would. */
export async function install(name: string, folder: string, ...source: string[]): Promise<string> {
  await cp(join(REPOSITORY, 'native-free', name), folder, { recursive: true });
  await run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...source);
  return folder;
}

/** Gives a project build tools at the versions that this repository's lockfile pins. */
export async function lend(folder: string, ...tools: string[]): Promise<void> {
  for (const tool of tools) {
    const link = join(folder, 'node_modules', tool);
    await mkdir(dirname(link), { recursive: true });
    await symlink(join(REPOSITORY, 'node_modules', tool), link, 'junction');
  }
}

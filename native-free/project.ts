import { execFile } from 'node:child_process';
import { cp, mkdir, symlink } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const REPOSITORY: string = fileURLToPath(new URL('..', import.meta.url));

/** The Node binaries to run the consumers on: this one, and those that `SKUA_NODES` lists. */
export const NODES: string[] = [process.execPath, ...(process.env.SKUA_NODES?.split(delimiter).filter(Boolean) ?? [])];

/** Resolves to the command's standard output. npm's settings for this repository's own script are not passed on. */
export async function run(folder: string, command: string, ...args: string[]): Promise<string> {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local)|VITEST|NODE_ENV)/.test(name),
  );
  try {
    const { stdout } = await promisify(execFile)(command, args, {
      cwd: folder,
      env: Object.fromEntries(inherited),
      timeout: 230_000,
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

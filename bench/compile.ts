import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/**
 * Compiles what the contenders' processes and threads load, so that they run plain JavaScript with no loader. The
 * folder is inside the project, where `skua` names the built package. Returns the script that a process starts from.
 */
export async function compile(): Promise<string> {
  mkdirSync(join(ROOT, '.cache'), { recursive: true });
  const outdir = mkdtempSync(join(ROOT, '.cache', 'bench-'));
  process.on('exit', () => rmSync(outdir, { recursive: true, force: true }));
  const exampleTasks = readdirSync(join(ROOT, 'examples'))
    .map((name) => join(ROOT, 'examples', name, 'tasks.ts'))
    .filter(existsSync);
  await build({
    absWorkingDir: ROOT,
    entryPoints: ['bench/measured/main.ts', 'bench/tasks/*.ts', ...exampleTasks],
    outbase: '.',
    outdir,
    bundle: true,
    packages: 'external',
    format: 'esm',
    platform: 'node',
    target: 'node20',
    logLevel: 'warning',
  });
  return join(outdir, 'bench/measured/main.js');
}

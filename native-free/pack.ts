/** Packs the built package once, for every file of the consumers' tests. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { REPOSITORY, run, scratchFolder } from './project.js';

declare module 'vitest' {
  interface ProvidedContext {
    tarball: string;
  }
}

export async function setup(project: TestProject): Promise<() => Promise<void>> {
  const folder = scratchFolder();
  const output = await run(REPOSITORY, 'npm', 'pack', '--ignore-scripts', '--silent', '--pack-destination', folder);
  project.provide('tarball', join(folder, output.slice(output.lastIndexOf('\n') + 1)));
  return () => rm(folder, { recursive: true, force: true });
}

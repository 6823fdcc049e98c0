import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { REPOSITORY, run } from '../../project.js';

/** These keep their paths, so that their imports hold both here and in the package. */
const FILES = [
  'LICENSE',
  'src/compat/piscina.cjs',
  'src/compat/piscina.d.cts',
  'src/compat/skua-piscina/index.mjs',
  'src/compat/skua-piscina/index.d.mts',
  'dist/index.cjs',
  'dist/index.cjs.map',
  'dist/piscina.cjs',
  'dist/piscina.cjs.map',
  'dist/piscina.d.cts',
];

/** Writes the tarball of skua-piscina into `folder`, from the build in dist/, and resolves to its name. */
export async function packCompanion(folder: string): Promise<string> {
  const stage = mkdtempSync(join(tmpdir(), 'skua-piscina-pack-'));
  try {
    for (const file of FILES) cpSync(join(REPOSITORY, file), join(stage, file));
    for (const file of ['package.json', 'README.md']) {
      cpSync(join(REPOSITORY, 'src/compat/skua-piscina', file), join(stage, file));
    }
    return await run(stage, 'npm', 'pack', '--loglevel=error', '--pack-destination', folder);
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const PISCINA = join(ROOT, 'node_modules/piscina');

/** The packages that piscina's tests load, and skua itself. The real piscina is out of their reach. */
const LINKS = {
  skua: ROOT,
  tsx: join(ROOT, 'node_modules/tsx'),
  'concat-stream': join(ROOT, 'node_modules/concat-stream'),
  '@napi-rs': join(ROOT, 'node_modules/@napi-rs'),
};

const ESM_ENTRY = JSON.stringify(new URL('../../../src/compat/skua-piscina/index.mjs', import.meta.url));
const PUBLIC_FILES = {
  'index.js': `module.exports = require('skua/piscina');`,
  'index.mjs': `export * from ${ESM_ENTRY}; export { default } from ${ESM_ENTRY};`,
};

/** Two private files of piscina's that its tests import, made from the layer's counterparts. */
const PRIVATE_FILES = {
  'common.js': `export * from './movable.ts'; export { availableParallelism as getAvailableParallelism } from 'node:os';`,
  'symbols.js': `export { queueOptionsSymbol as kQueueOptions } from './symbols.ts';`,
};

/** Makes `folder` a package named piscina: its own tests, unchanged, around the companion package's files. */
export function stageSuite(folder: string): void {
  const dist = join(folder, 'dist');
  const { version } = JSON.parse(readFileSync(join(PISCINA, 'package.json'), 'utf8'));
  const exports = { import: './dist/index.mjs', require: './dist/index.js' };
  writeFileSync(
    join(folder, 'package.json'),
    JSON.stringify({ name: 'piscina', version, main: exports.require, exports }),
  );
  cpSync(join(PISCINA, 'test'), join(folder, 'test'), { recursive: true });
  mkdirSync(dist);
  for (const [file, text] of Object.entries(PUBLIC_FILES)) writeFileSync(join(dist, file), text);
  for (const [file, contents] of Object.entries(PRIVATE_FILES)) {
    const stdin = { contents, resolveDir: join(ROOT, 'src/piscina') };
    buildSync({ stdin, outfile: join(dist, file), bundle: true, format: 'cjs', platform: 'node' });
  }
  mkdirSync(join(folder, 'node_modules'));
  for (const [name, target] of Object.entries(LINKS))
    symlinkSync(target, join(folder, 'node_modules', name), 'junction');
}

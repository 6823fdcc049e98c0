/** Finds the imports in `src` that point up the layers, or reach into the pool past its public door. */
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';

/** Lowest first. Folders of one rank may not import each other. */
const RANKS: Record<string, number> = {
  api: -3,
  platform: -2,
  protocol: -1,
  codec: 0,
  options: 1,
  retry: 2,
  pool: 3,
  worker: 3,
  'index.ts': 4,
  piscina: 5,
  durable: 6,
  observe: 7,
  toolkit: 7,
  cli: 8,
};
const POOL_DOORS = ['pool/extension.ts'];

function layerOf(file: string): string {
  const [first] = file.split('/');
  return first in RANKS || file.includes('/') ? first : 'shared';
}

/** `file` is relative to `src`. */
export function problemWith(file: string, specifier: string): string | undefined {
  const from = layerOf(file);
  if (!(from in RANKS)) return 'is in a folder that has no rank';
  // The pool embeds the workers' script as text, which is no import of its code.
  if (specifier.startsWith('thread:')) return undefined;
  if (!specifier.startsWith('.')) {
    if (from === 'protocol') return 'may import nothing outside the protocol';
    return RANKS[from] <= RANKS['index.ts'] && !specifier.startsWith('node:')
      ? 'may load no third-party code'
      : undefined;
  }
  const target = posix.join(posix.dirname(file), specifier).replace(/\.js$/, '.ts');
  const to = layerOf(target);
  if (to === from || to === '..') return undefined;
  if (RANKS[to] >= RANKS[from]) return 'imports up the layers';
  const isInternal = ['pool', 'worker', 'protocol'].includes(to) && !POOL_DOORS.includes(target);
  return RANKS[from] > RANKS['index.ts'] && isInternal ? 'reaches past the extension interface' : undefined;
}

export function importProblems(): string[] {
  const source = new URL('../src/', import.meta.url);
  return readdirSync(source, { recursive: true, encoding: 'utf8' })
    .map((file) => file.replaceAll('\\', '/'))
    .filter((file) => file.endsWith('.ts') && !/\.test\.ts$|\bfixtures\//.test(file))
    .flatMap((file) =>
      ts.preProcessFile(readFileSync(new URL(file, source), 'utf8')).importedFiles.flatMap(({ fileName }) => {
        const problem = problemWith(file, fileName);
        return problem ? [`src/${file} ${problem}: ${fileName}`] : [];
      }),
    );
}

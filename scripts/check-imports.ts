/** Finds the imports in `src` that point up the layers, reach into the pool past its extension, or run in a circle. */
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import ts from 'typescript';
import { platformUsesIn } from './check-platform.js';

/** Stands for the files that are directly in a folder. */
const OWN_FILES = '.';

/** The parts of a folder, highest first. A part may import those below it, and not those beside it. */
const ORDERS: Record<string, string[][]> = {
  '': [
    ['cli'],
    ['observe', 'toolkit', 'testing'],
    ['durable'],
    ['piscina'],
    [OWN_FILES],
    ['pool', 'worker', 'task'],
    ['retry'],
    ['options'],
    ['codec'],
    ['protocol'],
    ['platform'],
    ['api'],
  ],
  'pool/': [[OWN_FILES], ['parallel'], ['admission'], ['calls'], ['recovery'], ['dispatch'], ['threads'], ['items']],
  'protocol/': [['queue'], ['fork'], ['sleep'], ['memory']],
};

const INSIDE_THE_POOL = /^(pool|worker|protocol)\//;
const POOL_EXTENSION = 'pool/extension.ts';
/** A simulation runs this code on a platform of its own. */
const SIMULATED = /^(pool|worker)\//;

/** The part of `folder` that holds `file`, and its place in the folder's order, which is -1 if it has none. */
function placeIn(folder: string, file: string): { part: string; depth: number } {
  const [first, ...rest] = file.slice(folder.length).split('/');
  const isListed = ORDERS[folder].flat().includes(first);
  const part = isListed || rest.length > 0 ? first : OWN_FILES;
  return { part, depth: ORDERS[folder].findIndex((parts) => parts.includes(part)) };
}

const isInCore = (file: string): boolean => placeIn('', file).depth >= placeIn('', 'index.ts').depth;

function targetOf(file: string, specifier: string): string {
  return posix.join(posix.dirname(file), specifier).replace(/\.js$/, '.ts');
}

/** `file` is relative to `src`. */
export function problemWith(file: string, specifier: string): string | undefined {
  const folders = Object.keys(ORDERS).filter((folder) => file.startsWith(folder));
  if (folders.some((folder) => placeIn(folder, file).depth < 0)) return 'is in a folder that has no rank';
  // The pool embeds the workers' script as text, which is no import of its code.
  if (specifier.startsWith('thread:')) return undefined;
  if (!specifier.startsWith('.')) {
    if (file.startsWith('protocol/')) return 'may import nothing outside the protocol';
    return isInCore(file) && !specifier.startsWith('node:') ? 'may load no third-party code' : undefined;
  }
  const target = targetOf(file, specifier);
  if (target.startsWith('../')) return undefined;
  for (const folder of folders.filter((folder) => target.startsWith(folder))) {
    const [from, to] = [placeIn(folder, file), placeIn(folder, target)];
    if (to.part !== from.part && to.depth <= from.depth) return 'imports up the layers';
  }
  // A test pool runs the real worker on the caller's thread.
  if (file.startsWith('testing/') && target.startsWith('worker/')) return undefined;
  const isInternal = INSIDE_THE_POOL.test(target) && target !== POOL_EXTENSION;
  return isInternal && !isInCore(file) ? 'reaches past the extension interface' : undefined;
}

/** One circle for each import that closes one, as the files along it. */
function circlesIn(imports: ReadonlyMap<string, string[]>): string[][] {
  const circles: string[][] = [];
  const finished = new Set<string>();
  const visit = (file: string, path: string[]): void => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file]);
    else if (!finished.has(file)) {
      for (const target of imports.get(file) ?? []) visit(target, [...path, file]);
      finished.add(file);
    }
  };
  for (const file of imports.keys()) visit(file, []);
  return circles;
}

/** `sources` has the text of each file, by its path from `src`. Imports of types count like any other. */
export function problemsIn(sources: ReadonlyMap<string, string>): string[] {
  const problems: string[] = [];
  const imports = new Map<string, string[]>();
  for (const [file, text] of sources) {
    const specifiers = ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName);
    for (const specifier of specifiers) {
      const problem = problemWith(file, specifier);
      if (problem) problems.push(`src/${file} ${problem}: ${specifier}`);
    }
    const targets = specifiers.filter((each) => each.startsWith('.')).map((each) => targetOf(file, each));
    imports.set(file, [...new Set(targets.map((target) => (sources.has(`${target}x`) ? `${target}x` : target)))]);
    if (SIMULATED.test(file)) {
      problems.push(...platformUsesIn(text).map((use) => `src/${file} must get this from src/platform: ${use}`));
    }
  }
  const circles = circlesIn(imports).map((files) => `src/${files[0]} is in a circle of imports: ${files.join(' → ')}`);
  return [...problems, ...circles];
}

export function importProblems(): string[] {
  const source = new URL('../src/', import.meta.url);
  const files = readdirSync(source, { recursive: true, encoding: 'utf8' })
    .map((file) => file.replaceAll('\\', '/'))
    .filter((file) => /\.tsx?$/.test(file) && !/\.test\.ts$|\bfixtures\//.test(file));
  return problemsIn(new Map(files.map((file) => [file, readFileSync(new URL(file, source), 'utf8')])));
}

/** Loads the modules that Node's `--import` flags and configuration file name into a worker thread. */
import Module from 'node:module';
import { resolve } from 'node:path';
import { describeError } from '../api/errors.js';
import { readFileSync } from '../platform/builtins.js';
import { RUNTIME } from '../platform/runtime.js';

/** Splits `NODE_OPTIONS` as Node does: at spaces outside double quotes, inside which a backslash escapes. */
function wordsOf(text: string): string[] {
  const unquote = (_: string, quoted: string): string => quoted.replace(/\\(.)/g, '$1');
  const words = text.match(/(?:"(?:\\.|[^"\\])*"|[^ "])+/g) ?? [];
  return words.map((word) => word.replace(/"((?:\\.|[^"\\])*)"/g, unquote));
}

function valuesOf(flag: string, words: readonly string[]): string[] {
  return words.flatMap((word, index) => {
    if (word.startsWith(`${flag}=`)) return word.slice(flag.length + 1);
    return words[index - 1] === flag && !word.startsWith('-') ? word : [];
  });
}

interface NodeConfig {
  nodeOptions?: { import?: string | string[] };
  /** In place of the other fields, one configuration for each major version. */
  configs?: { nodeVersion: number; config: NodeConfig }[];
}

/** What `import` names in the file of `--experimental-config-file` or `--experimental-default-config-file`. */
function configuredPreloads(execArgv: readonly string[]): string[] {
  if (!execArgv.some((word) => /^--experimental-(default-)?config-file(=|$)/.test(word))) return [];
  const path = valuesOf('--experimental-config-file', execArgv).at(-1) ?? 'node.config.json';
  try {
    const whole: NodeConfig = JSON.parse(readFileSync(path, 'utf8'));
    const major = Number.parseInt(process.versions.node, 10);
    const config = whole.configs?.find(({ nodeVersion }) => nodeVersion === major)?.config ?? whole;
    return [config.nodeOptions?.import ?? []].flat();
  } catch (error) {
    // The program may have changed its directory since Node read the file, and the file may name no preload at all.
    process.emitWarning(`A worker runs without the preloads in ${path}: ${describeError(error)}`, 'SkuaWarning');
    return [];
  }
}

/** The preloads, in the order in which Node loads them. Node drops its file's options when `NODE_OPTIONS` is set. */
export function preloadsIn(nodeOptions: string | undefined, execArgv: readonly string[]): string[] {
  const first = nodeOptions === undefined ? configuredPreloads(execArgv) : valuesOf('--import', wordsOf(nodeOptions));
  return [...first, ...valuesOf('--import', execArgv)];
}

/** Node runs `--import` modules in a thread that starts from a file, but not in one that starts from a string. */
export async function importPreloads(): Promise<void> {
  if (RUNTIME !== 'node') return;
  const specifiers = preloadsIn(process.env.NODE_OPTIONS, process.execArgv);
  if (specifiers.length === 0) return;
  // They are resolved from the working directory, which takes an `import()` that seems to stand in a file there.
  const importer = new Module('preloads') as Module & { _compile(source: string, filename: string): void };
  importer._compile('module.exports = (specifier) => import(specifier)', resolve('preloads.cjs'));
  for (const specifier of specifiers) await importer.exports(specifier);
}

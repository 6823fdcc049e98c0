/** Loads the modules that Node's `--import` flags name into a worker thread. */
import Module from 'node:module';
import { resolve } from 'node:path';

/** Splits `NODE_OPTIONS` as Node does: at spaces outside double quotes, inside which a backslash escapes. */
function wordsOf(text: string): string[] {
  const unquote = (_: string, quoted: string): string => quoted.replace(/\\(.)/g, '$1');
  const words = text.match(/(?:"(?:\\.|[^"\\])*"|[^ "])+/g) ?? [];
  return words.map((word) => word.replace(/"((?:\\.|[^"\\])*)"/g, unquote));
}

/** What the `--import` flags name, in the order in which Node loads them. */
export function preloadsIn(nodeOptions: string, execArgv: readonly string[]): string[] {
  const words = [...wordsOf(nodeOptions), ...execArgv];
  return words.flatMap((word, index) => {
    if (word.startsWith('--import=')) return word.slice('--import='.length);
    return words[index - 1] === '--import' ? word : [];
  });
}

/** Node runs `--import` modules in a thread that starts from a file, but not in one that starts from a string. */
export async function importPreloads(): Promise<void> {
  const specifiers = preloadsIn(process.env.NODE_OPTIONS ?? '', process.execArgv);
  if (specifiers.length === 0) return;
  // They are resolved from the working directory, which takes an `import()` that seems to stand in a file there.
  const importer = new Module('preloads') as Module & { _compile(source: string, filename: string): void };
  importer._compile('module.exports = (specifier) => import(specifier)', resolve('preloads.cjs'));
  for (const specifier of specifiers) await importer.exports(specifier);
}

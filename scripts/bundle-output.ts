/** Decides how the entries and the threads' scripts are printed: readable in stacks and profiles, and quick to load. */

import { parse } from 'acorn';

/**
 * esbuild's options. Names and lines are kept. Syntax is still folded, because only then does esbuild put the protocol's
 * constants in place: it would otherwise make them variables, which the hot path must load.
 */
export const READABLE = { minifySyntax: true, legalComments: 'none' } as const;

const BUILTIN_IMPORT = /^import (?:\* as )?(\w+)?(?:, )?(\{[^}]*\})? from ("node:[\w/]+");$/gm;

/**
 * To `import` one of its own modules, Node wraps it in a new ES module and reads all of its lazy exports. That is a large
 * part of a short program's start, and `process.getBuiltinModule` does neither.
 */
function withoutBuiltinImports(bundle: string): string {
  return bundle.replace(BUILTIN_IMPORT, (_, whole?: string, names?: string, specifier?: string) => {
    const bindings = [whole, names?.replaceAll(' as ', ': ')].filter(Boolean);
    return `const ${bindings.map((binding) => `${binding} = process.getBuiltinModule(${specifier})`).join(', ')};`;
  });
}

/** esbuild prints a class that refers to itself as `Name = class _Name`, and stacks would then show `_Name`. */
function withClassNames(bundle: string): string {
  const names = new Set(Array.from(bundle.matchAll(/\b(\w+) = class _\1\b/g), ([, name]) => name));
  return bundle.replace(/(?<![\w$])_(\w+)/g, (alias, name: string) => (names.has(name) ? name : alias));
}

/** esbuild keeps the comments inside classes, which are a fifth of what V8 must read. The source map has them all. */
function withoutDocComments(bundle: string): string {
  let kept = '';
  let from = 0;
  const onComment = (isBlock: boolean, text: string, start: number, end: number): void => {
    if (!isBlock || !text.startsWith('*')) return;
    kept += bundle.slice(from, start).replace(/ +$/, '') + text.replace(/[^\n]+/g, '');
    from = end;
  };
  parse(bundle, { ecmaVersion: 'latest', sourceType: 'module', onComment });
  return kept + bundle.slice(from);
}

const PLAIN_EXPORTS = /^export (\{[\w,\n ]*\});$/m;

/**
 * V8 takes each top-level `var` and function of an ES module for one that may change, and loads it at every use. Inside a
 * function it sees that they do not, which makes a call to the pool about a tenth cheaper. The bundle must import nothing.
 */
export function inOneFunction(bundle: string): string {
  const [statement, names] = PLAIN_EXPORTS.exec(bundle) ?? [];
  if (statement === undefined || names.includes(' as ')) throw new Error('The bundle must end with a list of names');
  const list = names.replace(/\s+/g, ' ');
  return `const ${list} = (function () { ${bundle.replace(statement, `return ${list}; })(); ${statement}`)}`;
}

/** Amends what esbuild has printed. Every line stays where it is, so the source map holds. */
export function finishBundle(bundle: string): string {
  return withClassNames(withoutBuiltinImports(withoutDocComments(bundle)));
}

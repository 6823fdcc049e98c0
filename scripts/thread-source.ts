/**
 * `import source from 'thread:./main.ts'` gives that file and its imports as one script, for
 * `new Worker(source, { eval: true })`. A thread that starts from a string needs no file beside the package, so it
 * still starts after a bundler has moved the package into the user's own output.
 */
import { relative, sep } from 'node:path';
import { parse, type Token, tokTypes } from 'acorn';
import { build, type Plugin } from 'esbuild';
import { finishBundle, READABLE } from './bundle-output.js';
import { esbuildSourcePlugin, viteSourcePlugin } from './source-plugins.js';
import { stripAssertionsPlugin } from './strip-assertions.js';

/**
 * Node compiles a thread's script twice, first only to see whether it is a module. So the script is a few lines that
 * compile the real one once. They use `vm`, since `eval` may be disallowed and preloads replace `Module`'s compiler,
 * and they lend it their `import()`, which code from `vm` lacks.
 */
function bootstrap(code: string, name: string): string {
  // A template keeps the line breaks, and Node prints the whole line on which an uncaught error was made.
  const template = `\`${code.replace(/[\\`]|\$(?=\{)/g, '\\$&')}\``;
  return `Promise.resolve((specifier) => import(specifier)).then(
  process.getBuiltinModule("node:vm").runInThisContext(${template}, { filename: "skua/${name}" }),
)
`;
}

function withLentImport(script: string): string {
  const keywords: Token[] = [];
  const onToken = (token: Token): unknown =>
    token.type === tokTypes._import && script[token.end] === '(' && keywords.push(token);
  parse(script, { ecmaVersion: 'latest', onToken });
  return keywords.reduceRight(
    (text, { start, end }) => `${text.slice(0, start)}dynamicImport${text.slice(end)}`,
    script,
  );
}

/** The text of a module whose default export is the bundled script. */
async function threadModule(entry: string, plugins: Plugin[] = []): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    packages: 'external',
    ...READABLE,
    plugins,
  });
  // An inherited `--input-type` decides whether the script is CommonJS or a module, so it has neither `require` nor
  // `import` statements. V8 compiles a function in parentheses at once, where it would parse an arrow function twice.
  const body = finishBundle(outputFiles[0].text);
  const leftOver = /^(?:import|export) .*/m.exec(body);
  if (leftOver) throw new Error(`The script of ${entry} cannot have this statement: ${leftOver[0]}`);
  const name = relative('src', entry).replaceAll(sep, '/').replace(/ts$/, 'js');
  const code = `(function (dynamicImport) {"use strict";\n${withLentImport(body)}})\n`;
  return `export default ${JSON.stringify(bootstrap(code, name))};`;
}

export const threadSourcePlugin = esbuildSourcePlugin('thread', (entry) =>
  threadModule(entry, [stripAssertionsPlugin]),
);

/** The same for Vitest, where the script keeps its assertions. */
export const threadSourceVitePlugin = viteSourcePlugin('thread', threadModule);

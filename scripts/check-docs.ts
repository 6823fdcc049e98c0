/** Finds what in the docs has fallen behind the code: snippets, links, commands, public names, error codes, versions. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import ts from 'typescript';
import { snippetsOf } from './snippets.js';

const SNIPPETS = resolve('.cache/snippets');

/** Each entry, and the page that must name all that it exports. */
const REFERENCE_PAGES: Record<string, string> = {
  'src/index.ts': 'docs/reference/pool.md',
  'src/task/index.ts': 'docs/reference/task-modules.md',
  'src/testing/index.ts': 'docs/reference/test-helpers.md',
  'src/piscina/index.ts': 'docs/migrating.md',
  'src/durable/index.ts': 'docs/reference/durable.md',
  'src/durable/store/postgres/index.ts': 'docs/reference/postgres.md',
  'src/observe/index.ts': 'docs/reference/observability.md',
};

const NODE_VERSION_PAGES = ['README.md', 'docs/reference/pool.md', 'docs/migrating.md'];

const read = (file: string): string => readFileSync(file, 'utf8');

function pages(): string[] {
  const docs = readdirSync('docs', { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.md'));
  return ['README.md', 'CONTRIBUTING.md', ...docs.map((name) => `docs/${name}`)];
}

/** Links to files and to their headings. Nothing is fetched. */
function brokenLinks(files: string[]): string[] {
  const flags = ['--use=remark-validate-links=repository:false', '--frail', '--quiet', '--no-stdout', '--no-color'];
  const { status, stderr } = spawnSync(process.execPath, ['node_modules/remark-cli/cli.js', ...flags, ...files]);
  return status === 0 ? [] : [String(stderr)];
}

function missingScripts(page: string): string[] {
  const { scripts } = JSON.parse(read('package.json'));
  const named = [...read(page).matchAll(/npm run (?:-s )?([\w:-]+)/g)].map(([, name]) => name);
  return named.filter((name) => !(name in scripts)).map((name) => `${page}: there is no script ${name}`);
}

/** Saves a page's snippets in a folder of their own, under the name in their first line if they have one. */
function saveSnippets(page: string): string[] {
  const folder = join(SNIPPETS, page);
  mkdirSync(folder, { recursive: true });
  return snippetsOf(page)
    .filter(({ language }) => language === 'ts' || language === 'js')
    .map(({ language, code, line, fileName }) => {
      const isFree = fileName !== undefined && !existsSync(join(folder, fileName));
      const file = join(folder, isFree ? fileName : `line-${line}.${language}`);
      writeFileSync(file, code);
      return file;
    });
}

function compile(files: string[]): ts.Program {
  const { config } = ts.readConfigFile('tsconfig.lint.json', ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, resolve('.'));
  const forSnippets = { noUnusedLocals: false, noUnusedParameters: false, allowJs: true, checkJs: true };
  return ts.createProgram([...files, ...Object.keys(REFERENCE_PAGES), 'src/platform/thread-source.d.ts'], {
    ...options,
    ...forSnippets,
    moduleDetection: ts.ModuleDetectionKind.Force,
  });
}

function snippetErrors(program: ts.Program, file: string): string[] {
  const source = program.getSourceFile(file);
  return [...program.getSyntacticDiagnostics(source), ...program.getSemanticDiagnostics(source)].map(
    ({ messageText }) => `${relative(SNIPPETS, file)}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`,
  );
}

function undocumentedNames(program: ts.Program, entry: string, page: string): string[] {
  const checker = program.getTypeChecker();
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry) as ts.SourceFile) as ts.Symbol;
  const text = read(page);
  return checker.getExportsOfModule(module).flatMap((exported) => {
    const { name } = exported;
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    if (name === 'default') return [];
    return [
      ...(new RegExp(`\\b${name}\\b`).test(text) ? [] : [`${page} does not name ${name}`]),
      ...(symbol.getDocumentationComment(checker).length > 0 ? [] : [`${entry}: ${name} has no doc comment`]),
    ];
  });
}

function unexplainedCodes(): string[] {
  const rows = read('docs/reference/errors.md');
  const codes = [...read('src/api/errors.ts').matchAll(/\| '(SKUA_\w+)'/g)].map(([, code]) => code);
  return codes
    .filter((code) => !rows.includes(`| \`${code}\` |`))
    .map((code) => `docs/reference/errors.md has no row for ${code}`);
}

/** The versions of Node that the package asks for are also those of skua-piscina, and of the pages that state them. */
function staleNodeVersions(): string[] {
  const rangeIn = (manifest: string): string => JSON.parse(read(manifest)).engines.node;
  const range = rangeIn('package.json');
  const companion = 'src/compat/skua-piscina/package.json';
  const versions = range.match(/\d+\.\d+/g) ?? [];
  const stale = NODE_VERSION_PAGES.filter((page) => !versions.every((version) => read(page).includes(version)));
  if (rangeIn(companion) !== range) stale.push(companion);
  return stale.map((file) => `${file} does not ask for Node ${range}`);
}

export function docProblems(): string[] {
  rmSync(SNIPPETS, { recursive: true, force: true });
  const snippets = pages().flatMap(saveSnippets);
  const program = compile(snippets);
  return [
    ...brokenLinks([...pages(), 'examples/README.md']),
    ...pages().flatMap(missingScripts),
    ...snippets.flatMap((file) => snippetErrors(program, file)),
    ...Object.entries(REFERENCE_PAGES).flatMap(([entry, page]) => undocumentedNames(program, entry, page)),
    ...unexplainedCodes(),
    ...staleNodeVersions(),
  ];
}

import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { expect, test } from 'vitest';

const FILE = fileURLToPath(new URL('fixtures/typed-calls.ts', import.meta.url));
const { options } = ts.convertCompilerOptionsFromJson(
  ts.readConfigFile('tsconfig.json', ts.sys.readFile).config.compilerOptions,
  '.',
);
const editor = ts.createLanguageService({
  ...ts.sys,
  useCaseSensitiveFileNames: () => ts.sys.useCaseSensitiveFileNames,
  getCompilationSettings: () => options,
  getDefaultLibFileName: ts.getDefaultLibFilePath,
  getScriptFileNames: () => [FILE],
  getScriptSnapshot: (name) => ts.ScriptSnapshot.fromString(readFileSync(name, 'utf8')),
  getScriptVersion: () => '1',
});
const positionOf = (text: string): number => readFileSync(FILE, 'utf8').indexOf(text);

test('calls that cannot work do not compile, and those that can, generic wrappers included, do', () => {
  const problems = editor.getSemanticDiagnostics(FILE).map(({ file, start = 0, messageText }) => {
    const line = file && file.getLineAndCharacterOfPosition(start).line + 1;
    return `line ${line}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`;
  });
  expect(problems).toEqual([]);
});

test("an editor goes from a function of pool.tasks to the task, shows its comment, and completes run's names", () => {
  const position = positionOf('round(Math.PI, 4)');
  expect(editor.getDefinitionAtPosition(FILE, position)).toContainEqual(
    expect.objectContaining({ name: 'round', fileName: expect.stringContaining('typed-tasks.ts') }),
  );
  const { documentation } = editor.getQuickInfoAtPosition(FILE, position) as ts.QuickInfo;
  expect(ts.displayPartsToString(documentation)).toBe('Rounds to a number of decimal places.');
  const names = editor.getCompletionsAtPosition(FILE, positionOf("optional', 1"), {})?.entries.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining(['whole', 'part']));
});

/** Runs the project's own tests, on real threads, in a copy of the source that has one fault planted. */
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../simulator/build/bundle.js';
import type { Fault } from './fault.js';

/** A fault can hang a test's own thread, where Vitest cannot time it out. */
const LONGEST_RUN_MS = 900_000;

interface Failure {
  /** Not known if Vitest itself did not end well. */
  file: string | undefined;
  message: string;
}

export class Copy {
  private readonly root = mkdtempSync(join(tmpdir(), 'skua-mutants-'));
  private readonly passing = new Set<string>();

  constructor() {
    const settings = readdirSync(ROOT).filter((name) => /\.(json|config\.ts)$/.test(name));
    for (const name of ['src', 'scripts', 'properties', 'dist', ...settings]) {
      cpSync(join(ROOT, name), join(this.root, name), { recursive: true });
    }
    symlinkSync(join(ROOT, 'node_modules'), join(this.root, 'node_modules'), 'junction');
  }

  /**
   * The first test that fails among the files whose paths have one of these prefixes, if any. A crowded machine can
   * fail a test too, so a failure counts only if its file fails with the fault once more, and passes without it.
   */
  firstFailure(prefixes: string[], fault: Fault): string | undefined {
    const excluded: string[] = [];
    for (;;) {
      const failure = this.test([...prefixes, ...excluded], fault);
      if (failure === undefined) return undefined;
      const files = failure.file === undefined ? prefixes : [failure.file];
      if (this.test(files, fault) !== undefined && this.passes(files)) return failure.message;
      console.log(`This failure does not follow from the fault, and is not counted: ${failure.message}`);
      if (failure.file === undefined) return undefined;
      excluded.push(`--exclude=${failure.file}`);
    }
  }

  private passes(files: string[]): boolean {
    if (!this.passing.has(files.join()) && this.test(files) === undefined) this.passing.add(files.join());
    return this.passing.has(files.join());
  }

  private test(filters: string[], fault?: Fault): Failure | undefined {
    const path = join(this.root, fault?.file ?? 'package.json');
    const original = readFileSync(path, 'utf8');
    writeFileSync(path, fault?.plant(original) ?? original);
    const command = [
      'node_modules/vitest/vitest.mjs',
      'run',
      '--bail=1',
      '--maxWorkers=1',
      '--no-color',
      '--passWithNoTests',
      ...filters,
    ];
    const { status, stdout, stderr } = spawnSync(process.execPath, command, {
      cwd: this.root,
      encoding: 'utf8',
      timeout: LONGEST_RUN_MS,
    });
    writeFileSync(path, original);
    if (status === 0) return undefined;
    const [, file, test, error] = /FAIL +(?:\|node\| +)?(\S+)(.*)\n(.*)/.exec(stdout + stderr) ?? [];
    return { file, message: file ? `${file}${test}: ${error}` : `Vitest ended with ${status ?? 'a timeout'}` };
  }

  remove(): void {
    rmSync(this.root, { recursive: true, force: true });
  }
}

/** Runs the project's own tests, on real threads, in a copy of the source that has one fault planted. */
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../simulator/build/bundle.js';
import type { Fault } from './fault.js';

/** A fault can hang a test's own thread, where Vitest cannot time it out. */
const LONGEST_RUN_MS = 900_000;

export class Copy {
  private readonly root = mkdtempSync(join(tmpdir(), 'skua-mutants-'));

  constructor() {
    const settings = readdirSync(ROOT).filter((name) => /\.(json|config\.ts)$/.test(name));
    for (const name of ['src', 'scripts', 'properties', 'dist', ...settings]) {
      cpSync(join(ROOT, name), join(this.root, name), { recursive: true });
    }
    symlinkSync(join(ROOT, 'node_modules'), join(this.root, 'node_modules'), 'junction');
  }

  /** The first test that fails among the files whose paths have one of these prefixes, if any. */
  firstFailure(prefixes: string[], fault?: Fault): string | undefined {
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
      ...prefixes,
    ];
    const { status, stdout, stderr } = spawnSync(process.execPath, command, {
      cwd: this.root,
      encoding: 'utf8',
      timeout: LONGEST_RUN_MS,
    });
    writeFileSync(path, original);
    if (status === 0) return undefined;
    return (
      /FAIL +(?:\|node\| )?(.*\n.*)/.exec(stdout + stderr)?.[1].replace('\n', ': ') ??
      `Vitest ended with ${status ?? 'a timeout'}`
    );
  }

  remove(): void {
    rmSync(this.root, { recursive: true, force: true });
  }
}

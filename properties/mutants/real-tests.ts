/** Runs the project's own tests, on real threads, in a copy of the source that has one fault planted. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join, sep } from 'node:path';
import { ROOT } from '../simulator/build/bundle.js';
import type { Fault } from './fault.js';

/** A fault can hang a test's own thread, where Vitest cannot time it out. Any other test ends within a minute. */
const LONGEST_SILENCE_MS = 75_000;

interface Failure {
  /** Not known if Vitest itself did not end well. */
  file: string | undefined;
  message: string;
}

/** Vitest gets a process group of its own, so that a worker that hangs is ended with it. */
async function runVitest(cwd: string, filters: string[]): Promise<{ status: number | null; output: string }> {
  const flags = ['--bail=1', '--maxWorkers=1', '--no-color', '--passWithNoTests', '--reporter=verbose'];
  const command = ['node_modules/vitest/vitest.mjs', 'run', ...flags, ...filters];
  const vitest = spawn(process.execPath, command, { cwd, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  const kill = (): unknown => process.kill(-(vitest.pid as number), 'SIGKILL');
  const silence = setTimeout(kill, LONGEST_SILENCE_MS);
  // Ctrl-C does not reach that group.
  process.prependOnceListener('exit', kill);
  let output = '';
  for (const stream of [vitest.stdout, vitest.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      output += text;
      silence.refresh();
    });
  }
  const [status] = await once(vitest, 'close');
  clearTimeout(silence);
  process.off('exit', kill);
  return { status, output };
}

export class Copy {
  private readonly root = mkdtempSync(join(tmpdir(), 'skua-mutants-'));
  private readonly passing = new Set<string>();

  constructor() {
    // A signal with no listener would end the process without its `exit` event.
    for (const signal of ['SIGINT', 'SIGTERM'] as const)
      process.once(signal, () => process.exit(128 + constants.signals[signal]));
    process.once('exit', () => rmSync(this.root, { recursive: true, force: true, maxRetries: 3 }));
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
  async firstFailure(prefixes: string[], fault: Fault): Promise<string | undefined> {
    // Vitest's `--exclude` does not reach a project that has its own, so the files are listed here.
    const tests = readdirSync(join(this.root, 'src'), { recursive: true, encoding: 'utf8' })
      .map((name) => `src/${name.replaceAll(sep, '/')}`)
      .filter((file) => file.endsWith('.test.ts') && prefixes.some((prefix) => file.startsWith(prefix)));
    const left = new Set(tests);
    while (left.size > 0) {
      const failure = await this.test([...left], fault);
      if (failure === undefined) return undefined;
      const files = failure.file === undefined ? [...left] : [failure.file];
      if ((await this.test(files, fault)) !== undefined && (await this.passes(files))) return failure.message;
      console.log(`This failure does not follow from the fault, and is not counted: ${failure.message}`);
      if (failure.file === undefined || !left.delete(failure.file)) return undefined;
    }
    return undefined;
  }

  private async passes(files: string[]): Promise<boolean> {
    if (!this.passing.has(files.join()) && (await this.test(files)) === undefined) this.passing.add(files.join());
    return this.passing.has(files.join());
  }

  private async test(filters: string[], fault?: Fault): Promise<Failure | undefined> {
    const path = join(this.root, fault?.file ?? 'package.json');
    const original = readFileSync(path, 'utf8');
    writeFileSync(path, fault?.plant(original) ?? original);
    const { status, output } = await runVitest(this.root, filters);
    writeFileSync(path, original);
    if (status === 0) return undefined;
    const [, file, test, error] = /FAIL +(?:\|node\| +)?(\S+)(.*)\n(.*)/.exec(output) ?? [];
    return { file, message: file ? `${file}${test}: ${error}` : `Vitest ended with ${status ?? 'a timeout'}` };
  }
}

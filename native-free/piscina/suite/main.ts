/** Runs piscina's own test suite, unchanged, against the build in dist/. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { stageSuite } from './stage.js';

/** The tests that may fail, and why. Any other failure fails the run, and so does a pass of one of these. */
const KNOWN_FAILURES = new Map([
  [
    'items pushed after removing the head CircularBuffer can be shifted',
    "It compares FixedQueue's private `head` and `tail` buffers. skua's FixedQueue is one ring, and has neither.",
  ],
]);
/** Guards against a run that found too few tests to mean anything. */
const LEAST_PASSES = 155;
const FILE_LIMIT_MS = 180_000;

interface Result {
  name: string;
  file: string;
  outcome: 'passed' | 'failed' | 'skipped';
  detail: string;
}

function runSuite(folder: string): Result[] {
  const files = readdirSync(join(folder, 'test')).filter((file) => file.endsWith('.test.ts'));
  const report = join(folder, 'report.jsonl');
  const flags = [
    '--import=tsx',
    '--test',
    `--test-concurrency=${Math.max(1, availableParallelism() - 1)}`,
    `--test-timeout=${FILE_LIMIT_MS}`,
    `--test-reporter=${new URL('reporter.mjs', import.meta.url)}`,
    `--test-reporter-destination=${report}`,
  ];
  spawnSync(process.execPath, [...flags, ...files.map((file) => join('test', file))], {
    cwd: folder,
    stdio: 'inherit',
  });
  const lines = readFileSync(report, 'utf8').split('\n');
  return lines.filter((line) => line !== '').map((line) => JSON.parse(line));
}

/** Prints the results, and says whether they are as they should be. */
function judge(results: Result[]): boolean {
  let surprises = 0;
  for (const { name, file, outcome, detail } of results) {
    const reason = KNOWN_FAILURES.get(name);
    const title = `${basename(file)}: ${name}`;
    if (outcome === 'skipped') console.log(`Skipped by the suite on this platform: ${title}`);
    else if (outcome === 'failed' && reason !== undefined) console.log(`Known to fail: ${title}\n  ${reason}`);
    else if (outcome === 'failed' || reason !== undefined) {
      surprises++;
      console.log(outcome === 'failed' ? `FAILED: ${title}\n${detail}` : `Listed as failing, but passed: ${title}`);
    }
  }
  const passed = results.filter(({ outcome }) => outcome === 'passed').length;
  const run = results.filter(({ outcome }) => outcome !== 'skipped').length;
  console.log(`${passed} of ${run} of piscina's tests pass on skua/piscina.`);
  return surprises === 0 && passed >= LEAST_PASSES;
}

const folder = mkdtempSync(join(tmpdir(), 'skua-piscina-suite-'));
try {
  stageSuite(folder);
  if (!judge(runSuite(folder))) process.exitCode = 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}

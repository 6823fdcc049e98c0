/** `skua bench`: measures one of the user's tasks on pools of several sizes. */
import { statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeError, SkuaError } from '../../api/errors.js';
import { usableCores } from '../../platform/cores.js';
import { type Command, parseArguments, parseInteger, UsageError } from '../../toolkit/command.js';
import { formatCount } from '../../toolkit/figures.js';
import { ProgressBar } from '../../toolkit/terminal.js';
import { defaultThreadCounts, MAX_THREADS, parseThreadCounts } from '../../toolkit/thread-counts.js';
import { type InputFormat, MAX_INPUT_BYTES, parseInputFormat, readInput, readWorkerData } from '../input.js';
import { type Measurement, measure, type Workload } from './measure.js';
import { buildReport, reportChart, reportText } from './report.js';

const DEFAULT_DURATION_MS = 2000;
const MAX_DURATION_MS = 3_600_000;

const HELP = `Usage: skua bench <module> <task> [options]

Runs one task of a task module again and again, on pools of several sizes, and recommends a size.

Options:
  --input <file>       the task's input, up to ${MAX_INPUT_BYTES / 2 ** 20} MiB; - reads standard input (default: no input)
  --input-as <format>  json (default), text for a string, or bytes for a Buffer
  --worker-data <file> the threads' workerData: a JSON file, or a JSON object or array written out
  --threads <list>     pool sizes up to ${MAX_THREADS}, such as 1,2,4 or 1-8; 1 is always measured
                       (default: powers of two, the number of cores, and twice that)
  --duration <ms>      how long each size is timed for (default: ${DEFAULT_DURATION_MS})
  --json               print the report as JSON
  --svg <file>         also write a chart of the speed-up

Example:
  skua bench ./tasks.js resize --input photo.json --threads 1,2,4`;

const OPTIONS = {
  input: { type: 'string' },
  'input-as': { type: 'string' },
  'worker-data': { type: 'string' },
  threads: { type: 'string' },
  duration: { type: 'string', default: String(DEFAULT_DURATION_MS) },
  json: { type: 'boolean' },
  svg: { type: 'string' },
} as const;

export const benchCommand: Command = {
  summary: 'measure one of your tasks on pools of several sizes',
  help: HELP,
  async run(args) {
    const { values, positionals } = parseArguments(args, OPTIONS);
    if (positionals.length !== 2) throw wrongPositionals(positionals);
    const [module, task] = positionals;
    const cores = usableCores();
    const threadCounts = values.threads === undefined ? defaultThreadCounts(cores) : parseThreadCounts(values.threads);
    const durationMs = parseInteger('--duration', values.duration, 1, MAX_DURATION_MS);
    const format = parseFormat(values['input-as'], values.input);
    if (values.svg !== undefined) checkChartPath(values.svg);
    if (values.input === '-' && values['worker-data'] === '-')
      throw new UsageError('only one of --input and --worker-data can read standard input.');
    const input = values.input === undefined ? undefined : await readInput(values.input, format);
    const workerData = await readWorkerData(values['worker-data']);

    const workload = { module: findModule(module), task, input, workerData, durationMs };
    const report = buildReport(task, cores, await measureEach(workload, threadCounts));
    console.log(values.json ? JSON.stringify(report, null, 2) : reportText(report));
    if (values.svg !== undefined) await writeFile(values.svg, reportChart(report));
  },
};

function wrongPositionals(positionals: string[]): UsageError {
  return new UsageError(
    positionals.length < 2
      ? 'bench needs a module and a task, as in "skua bench ./tasks.js resize".'
      : `bench takes one module and one task, so "${positionals[2]}" is one too many. Write lists without spaces.`,
  );
}

function parseFormat(name: string | undefined, input: string | undefined): InputFormat {
  if (name === undefined) return 'json';
  if (input === undefined) throw new UsageError('--input-as needs --input.');
  return parseInputFormat(name);
}

const entryAt = (path: string) => statSync(path, { throwIfNoEntry: false });

function findModule(module: string): string {
  const path = module.startsWith('file:') ? fileURLToPath(module) : resolve(module);
  if (!entryAt(path)?.isFile()) throw new UsageError(`there is no task module at ${path}.`);
  return path;
}

/** Finds a mistyped path before the measuring, not after it. */
function checkChartPath(path: string): void {
  if (entryAt(resolve(path))?.isDirectory())
    throw new UsageError(`--svg needs a file name, and "${path}" is a folder.`);
  if (!entryAt(dirname(path))?.isDirectory()) throw new UsageError(`--svg: there is no folder ${dirname(path)}.`);
}

async function measureEach(workload: Workload, threadCounts: number[]): Promise<Measurement[]> {
  const measurements: Measurement[] = [];
  const progress = new ProgressBar();
  // What the task logs goes to standard error, so that standard output holds the report alone.
  const { write } = process.stdout;
  process.stdout.write = process.stderr.write.bind(process.stderr);
  try {
    for (const threads of threadCounts) {
      progress.update(measurements.length / threadCounts.length, formatCount(threads, 'thread'));
      measurements.push(await measure(workload, threads));
    }
    return measurements;
  } catch (error) {
    throw explain(error, workload);
  } finally {
    process.stdout.write = write;
    progress.clear();
  }
}

function explain(error: unknown, { task, input }: Workload): Error {
  if (error instanceof SkuaError) return error.code === 'SKUA_UNKNOWN_TASK' ? new UsageError(error.message) : error;
  const hint = input === undefined ? '\nIt was called with no input; --input names a file to pass.' : '';
  return new Error(
    `the task "${task}" threw ${(error instanceof Error && error.stack) || describeError(error)}${hint}`,
  );
}

#!/usr/bin/env node
/** The `skua` command: picks the verb that was asked for, and turns its failure into a message and an exit code. */
import manifest from '../../package.json' with { type: 'json' };
import { describeError } from '../api/errors.js';
import { type Command, UsageError } from '../toolkit/command.js';
import { formatTable, printable } from '../toolkit/terminal.js';
import { benchCommand } from './bench/command.js';
import { backupCommand } from './operator/backup.js';
import { cancelCommand, retryCommand } from './operator/controls.js';
import { cronCommand } from './operator/cron.js';
import { dashboardCommand } from './operator/dashboard.js';
import { deadLettersCommand } from './operator/dead-letters.js';
import { listCommand } from './operator/list.js';
import { pauseCommand, resumeCommand } from './operator/pausing.js';
import { showCommand } from './operator/show.js';
import { signalCommand } from './operator/signal.js';
import { statsCommand } from './operator/stats.js';
import { enqueueCommand, runScheduleCommand, startCommand } from './operator/submitting.js';

const COMMANDS = new Map<string, Command>([
  ['stats', statsCommand],
  ['list', listCommand],
  ['show', showCommand],
  ['enqueue', enqueueCommand],
  ['start', startCommand],
  ['run-schedule', runScheduleCommand],
  ['dead-letters', deadLettersCommand],
  ['signal', signalCommand],
  ['cancel', cancelCommand],
  ['retry', retryCommand],
  ['pause', pauseCommand],
  ['resume', resumeCommand],
  ['backup', backupCommand],
  ['dashboard', dashboardCommand],
  ['cron', cronCommand],
  ['bench', benchCommand],
]);

const EXIT_FAILED = 1;
const EXIT_USAGE = 2;

function overview(): string {
  const rows = [...COMMANDS].map(([name, command]) => [`  ${name}`, command.summary]);
  return `Usage: skua <command> [options]

Commands:
${formatTable(rows, 2)}

"skua <command> --help" explains a command, and "skua --version" prints the version.
Exit codes: 0 done, ${EXIT_FAILED} the command failed, ${EXIT_USAGE} it was called wrongly.`;
}

const isHelp = (argument: string): boolean => argument === '--help' || argument === '-h';

async function dispatch([name, ...args]: string[]): Promise<void> {
  if (name === undefined) throw new UsageError(`name a command.\n\n${overview()}`);
  if (isHelp(name) || name === 'help') return console.log(COMMANDS.get(args[0])?.help ?? overview());
  if (name === '--version' || name === '-v') return console.log(manifest.version);

  const command = COMMANDS.get(name);
  if (!command) throw new UsageError(`there is no command "${name}".\n\n${overview()}`);
  if (args.some(isHelp)) return console.log(command.help);
  await command.run(args);
}

// A reader that has seen enough, such as `head`, closes the pipe; that is no failure.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

dispatch(process.argv.slice(2)).catch((error: unknown) => {
  console.error(`skua: ${describeError(error).split('\n').map(printable).join('\n')}`);
  process.exitCode = error instanceof UsageError ? EXIT_USAGE : EXIT_FAILED;
});

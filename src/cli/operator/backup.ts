/** `skua backup`: copies a SQLite store while work goes on. */
import { resolve } from 'node:path';
import { type Command, parseArguments } from '../../toolkit/command.js';
import { printable } from '../../toolkit/terminal.js';
import { report } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const USAGE = 'skua backup <store> <new file> [options]';

export const backupCommand: Command = {
  summary: 'copy a store file while its app runs',
  help: `Usage: ${USAGE}

Writes a consistent copy of a store file, which is itself a store. It replaces no file. For PostgreSQL, use pg_dump.

Options:
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, STORE_OPTIONS);
    expectArguments(positionals, USAGE, 2);
    const [location, file] = positionals;
    await withStore(location, values, async (store) => {
      await store.backup(file);
      const path = resolve(file);
      report(values, { path }, () => printable(`Wrote ${path}.`));
    });
  },
};

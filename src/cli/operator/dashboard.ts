/** `skua dashboard`: serves the dashboard for a store until it is interrupted. */
import { basename } from 'node:path';
import { isLoopback } from '../../observe/dashboard/guard.js';
import { type Command, parseArguments, parseInteger, splitList, UsageError } from '../../toolkit/command.js';
import { remark } from './output.js';
import { expectArguments, STORE_HELP, STORE_OPTIONS, withStore } from './store.js';

const USAGE = 'skua dashboard <store> [options]';
const TOKEN_VARIABLE = 'SKUA_DASHBOARD_TOKEN';

const OPTIONS = {
  port: { type: 'string', default: '0' },
  host: { type: 'string' },
  'allow-host': { type: 'string', multiple: true },
  title: { type: 'string' },
  ...STORE_OPTIONS,
} as const;

/** A second signal finds no listener, and ends the process at once. */
function interruption(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      process.off('SIGINT', stop).off('SIGTERM', stop);
      resolve();
    };
    process.on('SIGINT', stop).on('SIGTERM', stop);
  });
}

export const dashboardCommand: Command = {
  summary: "serve a store's dashboard and Prometheus metrics",
  help: `Usage: ${USAGE}

Serves the dashboard, and Prometheus metrics at /metrics, until it is interrupted. Changes need a token:
${TOKEN_VARIABLE}, or else a random one, which is part of the address that is printed.
If other machines can reach the dashboard, that variable must be set, and reading needs the token too.

Options:
  --port <port>      (default: a free one)
  --host <address>   the address to listen on (default: 127.0.0.1)
  --allow-host <n>   a name that it is reached by, such as a proxy's
  --title <text>     for the page's header (default: the file's name)
${STORE_HELP}`,
  async run(args) {
    const { values, positionals } = parseArguments(args, OPTIONS);
    expectArguments(positionals, USAGE, 1);
    const [location] = positionals;
    const { host, title = location.includes('://') || location.startsWith('env:') ? '' : basename(location) } = values;
    const port = parseInteger('--port', values.port, 0, 65_535);
    const allowedHosts = values['allow-host']?.flatMap(splitList) ?? [];
    const token = process.env[TOKEN_VARIABLE]?.trim() || undefined;
    if (token === undefined && (allowedHosts.length > 0 || (host !== undefined && !isLoopback(host)))) {
      throw new UsageError(`a dashboard that other machines can reach needs a token in ${TOKEN_VARIABLE}.`);
    }
    const { serveDashboard } = await import('../../observe/index.js');
    await withStore(location, values, async (store) => {
      const dashboard = await serveDashboard(store, { port, host, token, allowedHosts, title });
      const interrupted = interruption();
      // A token that was given is known already, and standard output may be a log.
      const url = token === undefined ? dashboard.url : dashboard.url.split('#')[0];
      console.log(values.json ? JSON.stringify({ url }) : url);
      remark('Press Ctrl+C to stop.');
      await interrupted;
      await dashboard.close();
    });
  },
};

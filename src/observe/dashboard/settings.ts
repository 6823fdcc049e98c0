/** Checks the dashboard's options, and fills in their defaults. */
import { randomBytes } from 'node:crypto';
import { type Check, check, checkOptions, checks, invalidOption, whole } from '../../options/checks.js';
import { hostnameOf, isLoopback } from './guard.js';

/** The options of `serveDashboard`. */
export interface DashboardOptions {
  /** Default 0, which takes a free port. */
  port?: number;
  /** The address to listen on. Default `'127.0.0.1'`. Any but a loopback address needs `token`. */
  host?: string;
  /** Needed for every change, and for reading too where other machines can reach. Default: a random one. */
  token?: string;
  /** Names that the dashboard is reached by, such as a proxy's. They need `token`. */
  allowedHosts?: readonly string[];
  /** Shown in the page's header, to tell dashboards apart. */
  title?: string;
}

const LEAST_EXPOSED_TOKEN = 16;

const isHost = (value: unknown): boolean => typeof value === 'string' && hostnameOf(value) !== undefined;

// Its message does not show the value, unlike other checks'.
const tokenCheck: Check = (token) => {
  if (typeof token !== 'string' || !/^[!-~]{1,512}$/.test(token)) {
    throw invalidOption('token must be 1 to 512 ASCII characters, without spaces');
  }
};

const DASHBOARD_CHECKS = checks({
  port: whole(0, 65_535),
  host: check('an address or a host name', isHost),
  token: tokenCheck,
  allowedHosts: check("an array of host names, such as ['ops.example.com']", (value) =>
    Array.isArray(value) ? value.every(isHost) : false,
  ),
  title: check('a string', (value) => typeof value === 'string'),
});

export function settingsOf(options: DashboardOptions): Required<DashboardOptions> {
  checkOptions(options, DASHBOARD_CHECKS);
  const { port = 0, host = '127.0.0.1', token, allowedHosts = [], title = '' } = options;
  if ((!isLoopback(host) || allowedHosts.length > 0) && (token ?? '').length < LEAST_EXPOSED_TOKEN) {
    throw invalidOption(
      `A dashboard that other machines can reach needs a token of at least ${LEAST_EXPOSED_TOKEN} characters`,
    );
  }
  return { port, host, token: token ?? randomBytes(24).toString('base64url'), allowedHosts, title };
}

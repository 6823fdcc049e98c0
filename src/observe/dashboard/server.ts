/** Defines `serveDashboard`, the HTTP server of the live page and the metrics. */
import page from 'page:./page/main.tsx';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describeError } from '../../api/errors.js';
import { invalidOption } from '../../options/checks.js';
import { PROMETHEUS_CONTENT_TYPE, prometheus } from '../prometheus/text.js';
import { type ObservedPool, partsOf, type Source } from '../source.js';
import { Guard } from './guard.js';
import { Refusal, readBody, statusOf } from './http.js';
import { poolLetterRoutes, storeLetterRoutes } from './letter-routes.js';
import { Monitor } from './monitor.js';
import { findRoute, type Routes } from './routes.js';
import { runRoutes } from './run-routes.js';
import { type DashboardOptions, settingsOf } from './settings.js';

/** A dashboard that is being served. It keeps the process alive until it is closed. */
export interface Dashboard extends AsyncDisposable {
  /** The page's address. Its fragment holds the token, so share it as you would a password. */
  readonly url: string;
  /** For `Authorization: Bearer`. */
  readonly token: string;
  close(): Promise<void>;
}

interface Content {
  type: string;
  text: string;
}

const HEADERS = {
  'Cache-Control': 'no-store',
  'Content-Security-Policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Referrer-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
};

/** They hold no data, so they need no token: the page is where one is typed in. */
const FILES = new Map<string, Content>([
  ['/', { type: 'text/html; charset=utf-8', text: page.html }],
  ['/page.js', { type: 'text/javascript; charset=utf-8', text: page.script }],
  ['/page.css', { type: 'text/css; charset=utf-8', text: page.style }],
  ['/icon.svg', { type: 'image/svg+xml', text: page.icon }],
]);

const ANY_ADDRESS: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

const json = (value: unknown): Content => ({ type: 'application/json', text: JSON.stringify(value ?? {}) });

async function answer(request: IncomingMessage, source: Source, guard: Guard, routes: Routes): Promise<Content> {
  guard.checkSite(request);
  const { method = '', url = '' } = request;
  if (!url.startsWith('/')) throw new Refusal(400, 'The request must name a path.');
  const { pathname, searchParams } = new URL(`http://dashboard${url}`);
  const reads = method === 'GET' || method === 'HEAD';
  const file = FILES.get(pathname);
  if (reads && file) return file;

  guard.checkToken(request);
  if (reads && pathname === '/metrics') return { type: PROMETHEUS_CONTENT_TYPE, text: await prometheus(source) };
  const { handle, id } = findRoute(routes, method, pathname);
  const query = Object.fromEntries([...searchParams].filter(([, value]) => value !== ''));
  return json(await handle({ id, query, body: reads ? {} : await readBody(request) }));
}

function send(response: ServerResponse, status: number, { type, text }: Content): void {
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  response.writeHead(status, { ...HEADERS, 'Content-Type': type, 'Content-Length': Buffer.byteLength(text) });
  response.end(text);
}

/** Serves a live page of the source, with an operator's controls, and its Prometheus metrics at `/metrics`. */
export async function serveDashboard(source: Source, options: DashboardOptions = {}): Promise<Dashboard> {
  const parts = partsOf(source);
  const { port, host, token, allowedHosts, title } = settingsOf(options);
  const server = createServer().listen(port, host);
  await once(server, 'listening').catch((cause: unknown) => {
    throw invalidOption(`The dashboard cannot listen on port ${port} of ${host}: ${describeError(cause)}`, cause);
  });

  const { store, pool } = parts;
  const guard = new Guard(host, allowedHosts, token);
  const monitor = new Monitor(parts);
  const routes: Routes = {
    'GET /api/overview': async ({ query }) => ({ title, ...(await monitor.overview(Number(query.after ?? 0))) }),
    'GET /api/warnings': () => monitor.warnings(),
    // The guard has checked the token by the time that any change is reached.
    'POST /api/token': () => undefined,
    ...(store
      ? { ...runRoutes(store), ...storeLetterRoutes(store), 'GET /api/schedules': () => monitor.health.schedules() }
      : poolLetterRoutes((pool as ObservedPool).deadLetters)),
  };
  server.on('request', (request, response) =>
    answer(request, source, guard, routes).then(
      (content) => send(response, 200, content),
      (error: unknown) => send(response, statusOf(error), json({ error: describeError(error) })),
    ),
  );
  // Running out of file descriptors for one connection is no reason to end the application.
  server.on('error', (error) => process.emitWarning(`skua's dashboard: ${error.message}`));

  const closed = new Promise<void>((resolve) => server.once('close', resolve));
  const close = (): Promise<void> => {
    monitor.stop();
    server.close().closeAllConnections();
    return closed;
  };
  const name = ANY_ADDRESS[host] ?? host;
  const authority = `${name.includes(':') ? `[${name}]` : name}:${(server.address() as AddressInfo).port}`;
  return { url: `http://${authority}/#token=${encodeURIComponent(token)}`, token, close, [Symbol.asyncDispose]: close };
}

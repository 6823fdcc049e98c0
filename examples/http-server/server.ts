import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { type Pool, SkuaError } from 'skua';
import type * as tasks from './tasks.js';

export const MAX_LIMIT = 2_000_000_000;
/** An answer that takes longer than this, waiting included, is of no use to anybody. */
const DEADLINE_MS = 30_000;

type PrimePool = Pool<typeof tasks>;

/** Serves `GET /primes/<limit>`. The pool's `maxQueue` decides when it sheds load. */
export function primeServer(pool: PrimePool): Server {
  return createServer((request, response) => void answer(pool, request, response));
}

async function answer(pool: PrimePool, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const limit = Number(/^\/primes\/(\d+)$/.exec(request.url ?? '')?.[1]);
  if (!(limit <= MAX_LIMIT)) return send(response, 400, { error: `Ask for /primes/<a number up to ${MAX_LIMIT}>.` });

  // The response closes early when the client goes away. The request is no guide: it closes once it has been read.
  const clientGone = new AbortController();
  response.on('close', () => clientGone.abort());
  try {
    const primes = await pool.run('countPrimes', limit, { signal: clientGone.signal, deadlineMs: DEADLINE_MS });
    send(response, 200, { limit, primes });
  } catch (error) {
    if (clientGone.signal.aborted) return;
    if (error instanceof SkuaError && (error.code === 'SKUA_QUEUE_FULL' || error.code === 'SKUA_DEADLINE')) {
      return send(response.setHeader('retry-after', 1), 503, { error: 'Too busy; try again shortly.' });
    }
    console.error(error);
    send(response, 500, { error: 'The count failed.' });
  }
}

function send(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

// An HTTP server that answers 503 when its queue is full, and cancels the work of clients that go away.
// Without a port, it plays its own clients to show both. With one, it serves until it is stopped.
//   npx tsx examples/http-server/main.ts [port]
import assert from 'node:assert/strict';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createPool } from 'skua';
import { integerArgument } from '../support.js';
import { MAX_LIMIT, primeServer } from './server.js';

const THREADS = 2;
const MAX_QUEUE = 4;

const port = integerArgument('port', 0, 0, 65_535);
const pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url), {
  threads: THREADS,
  maxQueue: MAX_QUEUE,
});
await pool.started();
const server = primeServer(pool).listen(port, '127.0.0.1');
await once(server, 'listening');
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/primes`;
console.log(`Listening on ${url}/1000000`);

async function playClients(): Promise<void> {
  const impatience = new AbortController();
  const slowRequests: Promise<unknown>[] = [];
  while (slowRequests.length < THREADS + MAX_QUEUE) {
    slowRequests.push(fetch(`${url}/${MAX_LIMIT}`, { signal: impatience.signal }).catch((error) => error));
    const running = Math.min(slowRequests.length, THREADS);
    while (pool.stats().running < running || pool.stats().queued < slowRequests.length - running) await sleep(5);
  }
  const shed = await fetch(`${url}/100`);
  assert.equal(shed.status, 503);
  console.log(`With ${THREADS} requests running and ${MAX_QUEUE} waiting: ${shed.status} ${await shed.text()}`);

  impatience.abort();
  await Promise.all([...slowRequests, pool.idle()]);
  assert.equal(pool.stats().completed, 0);
  const served = await fetch(`${url}/100`);
  const body = await served.text();
  assert.deepEqual(JSON.parse(body), { limit: 100, primes: 25 });
  console.log(`Once those clients have gone away: ${served.status} ${body}`);
}

if (port === 0) {
  await playClients();
  server.close().closeAllConnections();
  await pool.close();
}

// A web server that hands its work to worker.ts through one SQLite file. Start as many as you like.
//
//   npx tsx examples/web-and-worker/web.ts [port]
//   curl -X POST localhost:3000/primes/1000000      answers with the job's address, once the job is on disk
//   curl localhost:3000/jobs/<id>                   waits for the result, also while the worker is down
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { attach } from 'skua/durable';
import { integerArgument } from '../support.js';
import { store } from './store.js';
import type * as tasks from './tasks.js';

const port = integerArgument('port', 3000, 0, 65_535);
const jobs = await attach<typeof tasks>(store, { create: true });

async function answer({ method, url = '' }: IncomingMessage): Promise<[status: number, body: object]> {
  const [, kind, value] = url.split('/');
  if (method === 'POST' && kind === 'primes') {
    if (!/^\d{1,8}$/.test(value)) return [400, { error: 'Give a whole number below 100000000.' }];
    // With a key, a client that repeats its request gets the same job, from whichever web process.
    const { id } = await jobs.enqueue('countPrimes', Number(value), { key: value });
    return [202, { job: `/jobs/${id}` }];
  }
  if (method === 'GET' && kind === 'jobs' && value) return [200, { primes: await jobs.result(value) }];
  return [404, { error: 'There is no such page.' }];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch(({ code, message }): [number, object] => [
    code === 'SKUA_NOT_FOUND' ? 404 : 500,
    { error: message },
  ]);
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
});
server.listen(port, '127.0.0.1', () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));

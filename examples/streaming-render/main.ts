// Renders React on workers, and sends each piece of a page as soon as it exists. It plays its own client, to show that
// the shell arrives while the page's data is still on its way.
//   npx tsx examples/streaming-render/main.ts
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { createPool } from 'skua';
import type { Host } from './tasks.js';

const client = new EventEmitter();
const shellSeen = once(client, 'shell');
const host: Host = {
  // This stands in for a slow query: it does not answer until the client has the shell.
  async reviewsOf(product) {
    await shellSeen;
    return [`The best ${product} in town`, 'Goes well with milk & honey'];
  },
};

// A worker that waits for one page's data renders other pages meanwhile.
const options = { host, threads: 1, concurrency: 16 };
const pool = createPool<typeof import('./tasks.js')>(new URL('./tasks.ts', import.meta.url), options);

const server = createServer((request, response) => {
  response.setHeader('content-type', 'text/html; charset=utf-8');
  const pieces = pool.iterate('renderPage', request.url?.slice(1) ?? '', { deadlineMs: 30_000 });
  // A slow client holds the task back, and one that goes away ends it.
  pipeline(pieces, response).catch(console.error);
}).listen(0, '127.0.0.1');
await once(server, 'listening');

const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/tea`);
let page = '';
for await (const text of response.body?.pipeThrough(new TextDecoderStream()) ?? []) {
  page += text;
  if (page.includes('Loading the reviews') && client.emit('shell')) {
    console.log(`First came the shell: ${/<h1>.*<\/h1>/.exec(page)}`);
  }
}
assert.match(page, /<li>The best tea in town<\/li>.*<\/html>$/s);
console.log(`Then the reviews: ${/<ul>.*<\/ul>/.exec(page)}`);

server.close().closeAllConnections();
await pool.close();

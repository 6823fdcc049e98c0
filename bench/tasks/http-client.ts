// Times requests to a server of the same process, from a thread of its own, so that the server's delays do not pace it.
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';

export interface Visit {
  port: number;
  ms: number;
}

const PAUSE_MS = 1;
const agent = new Agent({ keepAlive: true });

parentPort?.on('message', async ({ port, ms }: Visit) => {
  const latencies: number[] = [];
  for (const end = performance.now() + ms; performance.now() < end; await sleep(PAUSE_MS)) {
    const path = `/${latencies.length}`;
    const start = performance.now();
    const [response] = await once(get({ host: '127.0.0.1', port, path, agent }), 'response');
    if ((await text(response)) !== path) throw new Error('the response is wrong');
    latencies.push(performance.now() - start);
  }
  parentPort?.postMessage(latencies);
});

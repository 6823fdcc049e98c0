// The data scenario: a large file, a large constant, and a server's light route beside busy workers.
import { once } from 'node:events';
import { createReadStream, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { Worker } from 'node:worker_threads';
import { quantile } from '../../src/toolkit/figures.js';
import { compiledPath } from '../contenders/driver.js';
import type { Session } from '../measured/session.js';
import * as tasks from '../tasks/data.js';
import type { Visit } from '../tasks/http-client.js';
import { type Case, checkEach, checkEqual, fullOnly, listOf, type Scenario } from './scenario.js';

const MODULE = 'bench/tasks/data.js';
const ORDERS = 600_000;
const CITIES = 200;

function order(id: number): { city: string; quantity: number; cents: number; [field: string]: unknown } {
  const mixed = Math.imul(id, 0x9e3779b1) >>> 8;
  const city = mixed % CITIES;
  return {
    id,
    customer: `customer-${mixed % 50_000}`,
    city: city % 20 === 0 ? `São Bento ${city}` : `Newport ${city}`,
    quantity: 1 + (mixed % 7),
    cents: 100 + (mixed % 9900),
    paid: id % 3 !== 0,
  };
}

/** The file is written once for the whole run, beside the compiled tasks. What it should add up to is found without it. */
function ordersFile(): { path: string; expected: tasks.Totals } {
  const path = compiledPath('orders.ndjson');
  if (!existsSync(path)) writeFileSync(path, listOf(ORDERS, (id) => `${JSON.stringify(order(id))}\n`).join(''));
  const expected: tasks.Totals = new Map();
  for (let id = 0; id < ORDERS; id++) {
    const { city, quantity, cents } = order(id);
    const total = expected.get(city) ?? { orders: 0, cents: 0 };
    expected.set(city, { orders: total.orders + 1, cents: total.cents + quantity * cents });
  }
  return { path, expected };
}

type GroupBy = (path: string, session: Session) => Promise<tasks.Totals>;

const byReadline: GroupBy = async (path) => {
  const totals: tasks.Totals = new Map();
  for await (const line of createInterface({ input: createReadStream(path) })) tasks.addOrder(totals, line);
  return totals;
};

const byWholeFile: GroupBy = async (path) => tasks.byCity(readFileSync(path, 'utf8').trimEnd().split('\n'));

const byReduce: GroupBy = async (path, session) => {
  const { lines } = await import('skua');
  const pool = await session.skua<typeof tasks>({ module: MODULE });
  return pool.reduce('byCity', lines(path), tasks.mergeTotals);
};

function groupByCase(name: string, programs: Record<string, GroupBy>): Case {
  return {
    name,
    contenders: Object.keys(programs),
    async measure(session) {
      const { path, expected } = session.keep(ordersFile);
      if (session.contender.name === 'skua') await session.skua({ module: MODULE });
      const { mean } = await session.time({
        work: () => programs[session.contender.name](path, session),
        check: (totals) => checkEqual(totals, expected),
      });
      return { time: mean };
    },
  };
}

function constantCase(name: string, count: number, travel: 'none' | 'shared' | 'copied'): Case {
  return {
    name,
    async measure(session) {
      const pool = await session.skua<typeof tasks>({ module: MODULE });
      const inputs = session.keep(() => {
        const words = travel === 'shared' ? pool.share([...tasks.WORDS]) : [...tasks.WORDS];
        return listOf(count, (index) => (travel === 'none' ? { index } : { index, words }));
      });
      const rate = await session.rate(count, {
        work: () => pool.map('wordLength', inputs),
        check: (lengths) => checkEach(lengths, count, (index) => tasks.wordLength({ index })),
      });
      return { rate };
    },
  };
}

const HEAVY_TASK_MS = 5;
const HEAVY_CALLS_PER_THREAD = 4;
/** A 99th percentile needs some hundreds of requests. */
const ROUTE_WINDOWS = 6;

let route: Promise<(ms: number) => Promise<number[]>> | undefined;

/** Starts a server and its client, and gives a function that times requests for a while. */
async function startRoute(): Promise<(ms: number) => Promise<number[]>> {
  const server = createServer((request, response) => response.end(request.url)).unref();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = new Worker(compiledPath('bench/tasks/http-client.js'));
  return async (ms) => {
    client.postMessage({ port: (server.address() as AddressInfo).port, ms } satisfies Visit);
    return (await once(client, 'message'))[0];
  };
}

function routeCase(name: string, isBusy: boolean, nice: boolean): Case {
  return {
    name,
    async measure(session) {
      const { threads, stepsPerMs, windowMs } = session.plan;
      const pool = await session.skua<typeof tasks>({ module: MODULE, settings: nice ? { nice } : {} });
      route ??= startRoute();
      const visit = await route;
      const steps = stepsPerMs * HEAVY_TASK_MS;
      const expected = tasks.compute(steps);
      const visitUnderLoad = async (ms: number): Promise<number[]> => {
        let isVisiting = true;
        const callers = listOf(isBusy ? threads * HEAVY_CALLS_PER_THREAD : 0, async () => {
          while (isVisiting) checkEqual(await pool.run('compute', steps), expected);
        });
        const visiting = visit(ms).finally(() => {
          isVisiting = false;
        });
        return (await Promise.all([visiting, ...callers]))[0];
      };
      await session.warmUp(() => visitUnderLoad(windowMs));
      const latencies = await visitUnderLoad(windowMs * ROUTE_WINDOWS);
      return { p50: quantile(latencies, 0.5), p99: quantile(latencies, 0.99) };
    },
  };
}

export const data: Scenario = {
  name: 'data',
  title: 'Data',
  method:
    'The group-by adds up 600,000 lines of NDJSON by city: `reduce` over `lines`, against `readline` and against a file ' +
    'that is read whole. The constant is 5,000 words, in each element of a `map`. The route answers at once, to a client ' +
    `on another thread, while every worker is busy with tasks of ${HEAVY_TASK_MS} ms.`,
  contenders: ['skua'],
  thisBuildOnly: true,
  maxRounds: 3,
  cases: [
    groupByCase('group-by', { skua: byReduce, serial: byReadline }),
    groupByCase('group-by, read whole', { serial: byWholeFile }),
    constantCase('map, no constant', 20_000, 'none'),
    constantCase('map, shared constant', 20_000, 'shared'),
    constantCase('map, copied constant', 200, 'copied'),
    routeCase('route, idle', false, false),
    routeCase('route, busy', true, false),
    routeCase('route, busy and nice', true, true),
  ].map(fullOnly),
};

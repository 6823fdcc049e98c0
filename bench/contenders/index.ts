import type { Start } from './driver.js';
import { startBareThreads, startSerial } from './limits.js';
import {
  startOtherBuild,
  startPiscina,
  startPiscinaLayer,
  startPoolifier,
  startSkua,
  startSkuaWithMetrics,
  startTinypool,
  startWorkerpool,
} from './pools.js';

export interface Contender {
  name: string;
  /** A `layer` is skua with something on top, and a `limit` is no pool at all. */
  kind: 'skua' | 'layer' | 'peer' | 'limit';
  /** The npm package, whose version is reported. */
  package?: string;
  /** What is set beyond the number of threads. */
  settings: object;
  start: Start;
}

function peer(name: string, start: Start, tuning: object): Contender[] {
  return [
    { name, kind: 'peer', package: name, settings: {}, start },
    { name: `${name}-tuned`, kind: 'peer', package: name, settings: tuning, start },
  ];
}

/** The build of skua that `--other-build` names. It runs wherever skua does. */
export const OTHER_BUILD = 'other-build';

export const CONTENDERS: Contender[] = [
  { name: 'skua', kind: 'skua', package: 'skua', settings: {}, start: startSkua },
  { name: OTHER_BUILD, kind: 'skua', settings: {}, start: startOtherBuild },
  { name: 'skua/piscina', kind: 'layer', settings: {}, start: startPiscinaLayer },
  { name: 'skua+metrics', kind: 'layer', settings: {}, start: startSkuaWithMetrics },
  ...peer('piscina', startPiscina, { concurrentTasksPerWorker: 4096, recordTiming: false }),
  ...peer('tinypool', startTinypool, { concurrentTasksPerWorker: 256 }),
  ...peer('poolifier', startPoolifier, { enableEvents: false, workerChoiceStrategy: 'ROUND_ROBIN' }),
  // workerpool gives a thread one task at a time whatever its options, so there is little to tune.
  ...peer('workerpool', startWorkerpool, { minWorkers: 'max', workerType: 'thread', queueStrategy: 'lifo' }),
  { name: 'serial', kind: 'limit', settings: {}, start: startSerial },
  { name: 'bare-threads', kind: 'limit', settings: {}, start: startBareThreads },
];

export const PEERS = CONTENDERS.filter(({ kind }) => kind === 'peer').map(({ name }) => name);
export const TUNED_PEERS = PEERS.filter((name) => name.endsWith('-tuned'));
export const POOLS = ['skua', ...PEERS];

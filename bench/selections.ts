// The fixed choices of cases behind `--record` and `--compare`.
import { CONTENDERS, PEERS, TUNED_PEERS } from './contenders/index.js';

export interface Selection {
  /** All of the scenario's, if left out. */
  cases?: string[];
  contenders: string[];
}

const NOT_PEERS = CONTENDERS.map(({ name }) => name).filter((name) => !PEERS.includes(name));
const TUNED = [...NOT_PEERS, ...TUNED_PEERS];
const EVERYONE = [...NOT_PEERS, ...PEERS];

/** What the docs show, by scenario. A peer at its defaults takes part where full runs have shown that it can be the best. */
export const RECORDED: Record<string, Selection> = {
  real: { contenders: TUNED },
  data: { contenders: TUNED },
  noop: { contenders: TUNED },
  echo: { cases: ['small object', '1 KB string'], contenders: TUNED },
  latency: { contenders: TUNED },
  length: { cases: ['1 µs', '10 µs', '100 µs', '1 ms'], contenders: TUNED },
  options: { cases: ['none', 'a signal each'], contenders: TUNED },
  functions: { contenders: ['skua'] },
  messages: { contenders: ['skua', 'bare-threads'] },
  map: { cases: ['map', 'chunks of 10,000', 'chunks of 125,000'], contenders: TUNED },
  payload: { contenders: [...TUNED, 'piscina', 'workerpool'] },
  fork: { cases: ['fib(32), plain', 'fib(32), 1 thread', 'fib(32), 2 threads'], contenders: TUNED },
  start: { cases: ['first result'], contenders: [...TUNED, 'piscina', 'workerpool'] },
  crashes: { cases: ['1% exit once', '1% throw once'], contenders: EVERYONE },
};

/** The costs of the pool itself, which no change may raise. */
export function compared(threadsName: string): Record<string, Selection> {
  const only = (name: string): Selection => ({ cases: [name], contenders: ['skua'] });
  return {
    noop: only('no-op'),
    echo: only('small object'),
    latency: only('back to back'),
    map: only('map'),
    fork: only(`fib(32), ${threadsName}`),
    start: only('first result'),
  };
}

import { runAll } from '../contenders/driver.js';
import { PEERS, TUNED_PEERS } from '../contenders/index.js';
import { compute } from '../tasks/common.js';
import type * as skuaTasks from '../tasks/skua-only.js';
import { BATCH, type Case, checkEach, checkEqual, listOf, type Scenario } from './scenario.js';

const ELEMENTS = 1_000_000;
const numbers = (count: number): number[] => listOf(count, (index) => index);
const checkDoubled = (count: number) => (results: unknown[]) => checkEach(results, count, (index) => index * 2);

/** A peer's best chance at `map`: the user cuts the array up, and joins the results. */
function chunkedCase(size: number, fullOnly: boolean): Case {
  return {
    name: `chunks of ${size.toLocaleString('en-US')}`,
    contenders: PEERS,
    fullOnly,
    async measure(session) {
      const driver = await session.driver();
      const inputs = session.keep(() => numbers(ELEMENTS));
      const work = async (): Promise<unknown[]> => {
        const chunks = listOf(ELEMENTS / size, (index) => inputs.slice(index * size, (index + 1) * size));
        return ([] as unknown[]).concat(...(await runAll(driver, 'doubleAll', chunks)));
      };
      return { rate: await session.rate(ELEMENTS, { work, check: checkDoubled(ELEMENTS) }) };
    },
  };
}

export const map: Scenario = {
  name: 'map',
  title: 'Mapping an array',
  method:
    'Elements a second, doubling an array of 1 million numbers. ' +
    'With a promise for each element the peers get 2,000 at a time, which is kinder to them than all at once.',
  contenders: ['skua', ...PEERS, 'serial'],
  maxRounds: 3,
  cases: [
    {
      name: 'map',
      contenders: ['skua', 'serial'],
      async measure(session) {
        const driver = await session.driver();
        const inputs = session.keep(() => numbers(ELEMENTS));
        const work = (): Promise<unknown[]> => driver.skua?.map('double', inputs) ?? runAll(driver, 'double', inputs);
        return { rate: await session.rate(ELEMENTS, { work, check: checkDoubled(ELEMENTS) }) };
      },
    },
    {
      name: 'a promise each',
      contenders: TUNED_PEERS,
      async measure(session) {
        const driver = await session.driver();
        const inputs = numbers(BATCH);
        const work = (): Promise<unknown[]> => runAll(driver, 'double', inputs);
        return { rate: await session.rate(BATCH, { work, check: checkDoubled(BATCH) }) };
      },
    },
    chunkedCase(2000, true),
    chunkedCase(10_000, false),
    chunkedCase(125_000, true),
  ],
};

const INDICES = 10_000;
const LIGHT_MS = 0.005;

function skewedCase(name: string, heavyStart: number): Case {
  return {
    name,
    async measure(session) {
      const heavy = INDICES / 100;
      const light = INDICES - heavy;
      const lightSteps = Math.round(session.plan.stepsPerMs * LIGHT_MS);
      const heavySteps = (lightSteps * light) / heavy;
      const expected = light * compute(lightSteps) + heavy * compute(heavySteps);
      const add = (a: number, b: number): number => a + b;

      let work: () => Promise<number>;
      if (session.contender.kind === 'skua') {
        const pool = await session.skua<typeof skuaTasks>({ module: 'bench/tasks/skua-only.js' });
        const input = { heavyStart, heavyEnd: heavyStart + heavy, heavySteps, lightSteps };
        work = () => pool.reduceRange('skewedSum', { start: 0, end: INDICES, input }, add);
      } else {
        const driver = await session.driver();
        const evenlyMixed = listOf(INDICES, (index) => (index % 100 === 0 ? heavySteps : lightSteps));
        work = async () => ((await runAll(driver, 'compute', evenlyMixed)) as number[]).reduce(add);
      }
      return { time: (await session.time({ work, check: (sum) => checkEqual(sum, expected) })).mean };
    },
  };
}

export const skewedRange: Scenario = {
  name: 'range',
  title: 'A skewed range',
  method:
    '`reduceRange` over 10,000 indices, where 1% of them, all at one end, hold half of the work. ' +
    '`bare-threads` gets the same work split perfectly beforehand.',
  contenders: ['skua', 'bare-threads'],
  cases: [skewedCase('heavy start', 0), skewedCase('heavy end', INDICES - INDICES / 100)],
};

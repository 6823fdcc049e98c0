import fc from 'fast-check';
import { test } from 'vitest';
import { FIRST_OWN_LANE, HIGH_LANE, LOW_LANE, NORMAL_LANE, REDELIVERY_LANE } from '../src/protocol/memory/layout.js';
import { runSchedule } from './explorer/report.js';
import { propertySettings } from './settings.js';

const upTo = (max) => fc.nat({ max });
const seldom = fc.nat({ max: 3 }).map((number) => number === 3);

const item = fc
  .record({
    lane: fc.constantFrom(
      NORMAL_LANE,
      NORMAL_LANE,
      NORMAL_LANE,
      HIGH_LANE,
      LOW_LANE,
      REDELIVERY_LANE,
      FIRST_OWN_LANE,
      FIRST_OWN_LANE + 1,
    ),
    inputBytes: fc.constantFrom(0, 8),
    resultBytes: fc.constantFrom(0, 8, 16),
    task: fc.constantFrom(
      {},
      { async: true },
      { hangs: true },
      { async: true, hangs: true },
      { forks: [[], []] },
      { forks: [[[], []], [[]]] },
    ),
    byPort: seldom,
    watched: fc.boolean(),
    cancellable: seldom,
    atMostOnce: seldom,
    withPrevious: fc.boolean(),
  })
  .map(({ task, ...rest }) => ({ ...rest, ...task, suspect: rest.lane === REDELIVERY_LANE && rest.watched }));

const scenario = fc
  .record({
    name: fc.constant('chosen by fast-check'),
    workers: fc.integer({ min: 3, max: 4 }),
    items: fc.array(item, { minLength: 1, maxLength: 10, size: 'max' }),
    slots: fc.constantFrom(1, 2, 4),
    batch: fc.integer({ min: 1, max: 4 }),
    cells: fc.integer({ min: 1, max: 3 }),
    offers: fc.integer({ min: 1, max: 3 }),
    kills: upTo(4),
    overflows: upTo(1),
    stalls: upTo(2),
    throws: upTo(2),
    retirements: upTo(1),
    evictions: upTo(1),
    parked: fc.boolean(),
    spins: fc.boolean(),
    dozes: fc.boolean(),
    ownLaneFirst: fc.boolean(),
  })
  .map((chosen) => ({ ...chosen, ownLaneFirst: chosen.ownLaneFirst && chosen.cells === 1 }));

const burst = fc.record({
  pick: upTo(23),
  steps: fc.oneof(upTo(3), upTo(30)),
  fault: upTo(15).map((number) => number === 15),
});

test('three and four workers keep the promises under any schedule and any mix of faults', () => {
  fc.assert(
    fc.property(scenario, fc.array(burst, { maxLength: 300, size: 'max' }), (chosen, bursts) => {
      const violation = runSchedule(chosen, bursts);
      if (violation) throw new Error(`\n${violation.trace}`);
    }),
    propertySettings(100),
  );
});

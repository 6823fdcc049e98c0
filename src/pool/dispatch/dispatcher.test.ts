import { expect, test } from 'vitest';
import { FIRST_OWN_LANE, NORMAL_LANE, REDELIVERY_LANE } from '../../protocol/memory/layout.js';
import { GroupMemory } from '../threads/group-memory.js';
import { Dispatcher } from './dispatcher.js';

const OWN = FIRST_OWN_LANE;

test.each([
  { lanes: [OWN, OWN, OWN], fenced: 0, runnable: 2, hasFreeCell: true },
  { lanes: [OWN, OWN, OWN, OWN + 1], fenced: 0, runnable: 3, hasFreeCell: true },
  { lanes: [REDELIVERY_LANE, REDELIVERY_LANE, REDELIVERY_LANE], fenced: 0, runnable: 3, hasFreeCell: true },
  { lanes: [NORMAL_LANE, NORMAL_LANE], fenced: 1, runnable: 1, hasFreeCell: true },
  { lanes: Array(6).fill(NORMAL_LANE), fenced: 1, runnable: 3, hasFreeCell: false },
])('two workers with two cells each can run $runnable of $lanes, with $fenced fenced', ({ lanes, fenced, ...room }) => {
  const group = new GroupMemory(0, { threads: 2, concurrency: 2 }, undefined as never);
  const dispatcher = new Dispatcher({ group, fences: { count: () => fenced, cellsHeld: () => fenced } } as never);
  for (const lane of lanes) group.slotTable.reserve(group.slotTable.lanes[lane], 0);
  expect({ runnable: dispatcher.runnable(), hasFreeCell: dispatcher.hasFreeCell() }).toEqual(room);
});

/**
 * What is explored. `QUICK` runs in `npm test`, and `npm run explore` adds `DEEP`.
 * A change to the protocol extends the actors and this list in the same commit.
 */
import { FIRST_OWN_LANE, HIGH_LANE, LOW_LANE, REDELIVERY_LANE } from '../../src/protocol/memory/layout.js';
import type { AnyScenario } from './actors/programs.js';
import type { ItemSpec, Scenario } from './actors/scenario.js';

function scenario(name: string, items: ItemSpec[], bounds: Partial<Scenario> = {}): Scenario {
  return { name, items, workers: 2, parked: true, ...bounds };
}

/** Items that are submitted in one turn of the coordinator, though still one step at a time. */
function together(...items: ItemSpec[]): ItemSpec[] {
  return items.map((item, index) => ({ ...item, withPrevious: index > 0 }));
}

const plain: ItemSpec = {};
const bytes: ItemSpec = { inputBytes: 8, resultBytes: 8 };
const large: ItemSpec = { inputBytes: 16, resultBytes: 16 };
const cancellable: ItemSpec = { watched: true, cancellable: true };
const suspect: ItemSpec = { lane: REDELIVERY_LANE, suspect: true };
const moved: ItemSpec = { byPort: true, atMostOnce: true };
const pending: ItemSpec = { async: true };
const oneChild: ItemSpec = { forks: [[]] };
const grandchild: ItemSpec = { forks: [[[]]] };

export const QUICK: AnyScenario[] = [
  scenario('cold start', [plain], { parked: false }),
  scenario('reserve and steal', together(plain, plain)),
  scenario('slot reuse', [bytes, bytes], { slots: 1 }),
  scenario('kill', [bytes], { kills: 1 }),
  scenario('kill, at most once', [{ atMostOnce: true, lane: HIGH_LANE }], { kills: 1 }),
  scenario('full outbox', together(large, bytes, bytes), { workers: 1, kills: 1, slots: 4 }),
  scenario('order', [{ cancellable: true }, plain, plain], { workers: 1, inOrder: true }),
  scenario('hang', [{ hangs: true }]),
  scenario('heartbeat', together({ watched: true }, { watched: true }), { workers: 1, stalls: 1 }),
  scenario('lease and reuse', together({ watched: true }, plain, { watched: true }), {
    workers: 1,
    stalls: 1,
    publishesInDrain: true,
    preemptions: 2,
  }),
  scenario('cancel', [cancellable]),
  scenario('cancel after a kill', [cancellable], { workers: 1, kills: 1 }),
  scenario('cancel in a side lane', [{ ...cancellable, lane: HIGH_LANE }]),
  scenario('own lanes', together({ lane: FIRST_OWN_LANE }, { lane: FIRST_OWN_LANE + 1 })),
  scenario('own lane first', [{ lane: FIRST_OWN_LANE }, plain, plain], {
    workers: 1,
    ownLaneFirst: true,
    inOrder: true,
    parked: false,
  }),
  scenario('input by port', [{ byPort: true }, plain], { workers: 1, dozes: true, kills: 1 }),
  scenario('moved inputs and kill', together(moved, moved), { workers: 1, kills: 1 }),
  scenario('doze', [plain, pending, plain], { workers: 1, cells: 2, dozes: true }),
  scenario('retirement', [plain], { retirements: 1 }),
  scenario('blocked by a timer', [plain], { timers: 1 }),
  scenario('fork', [{ forks: [[[]], []] }]),
  scenario('fork and kill, briefly', [oneChild], { kills: 1, preemptions: 2 }),
  scenario('fork and overflow', [oneChild], { overflows: 1 }),
  scenario('fork and evict, briefly', [oneChild], { evictions: 1, preemptions: 1 }),
  { name: 'pipe and kill', records: ['small', 'huge', 'small'], kills: 1 },
  { name: 'full pipe', records: ['large', 'large', 'large', 'large'] },
  { name: 'pipe with a blocked reader', records: ['small', 'huge'], readerBlocks: true },
  { name: 'pipe with a blocked writer', records: ['huge', 'small', 'huge'], maxUnreadSpills: 1, kills: 1 },
  { name: 'send window and kill', messages: 5, kills: 1 },
  { name: 'send window and a full sink', messages: 4, timeouts: 2, fullSinks: 1 },
];

export const DEEP: AnyScenario[] = [
  scenario('slot reuse and kill', [bytes, bytes], { slots: 1, kills: 1, preemptions: 3 }),
  scenario('reserve and steal, twice', [plain, plain, plain], { preemptions: 3 }),
  scenario('three items and a kill', together(plain, plain, plain), { kills: 1, preemptions: 1 }),
  scenario('two kills', [plain], { kills: 2 }),
  scenario('stall', [{ watched: true }], { stalls: 1 }),
  scenario('stall, at most once', [{ watched: true, atMostOnce: true }], { stalls: 1, kills: 1 }),
  scenario('hang and kill', [{ hangs: true }], { kills: 1, preemptions: 2 }),
  scenario('cancel and reuse', [cancellable, plain], { slots: 1 }),
  scenario('cancel a hang', [{ hangs: true, cancellable: true }]),
  scenario('generation wrap', together(...Array(4).fill({ cancellable: true }), bytes), { slots: 1, workers: 1 }),
  scenario('priorities', together({ lane: LOW_LANE }, plain, { lane: HIGH_LANE }), { preemptions: 3 }),
  scenario('own lane and kill', [{ lane: FIRST_OWN_LANE + 1 }, { lane: FIRST_OWN_LANE + 1 }], { kills: 1 }),
  scenario('own lane first, and cancel', [{ lane: FIRST_OWN_LANE, cancellable: true }, plain], { ownLaneFirst: true }),
  scenario('suspect', [pending, suspect], { cells: 2 }),
  scenario('bystanders', together(pending, pending), { cells: 2, kills: 1, preemptions: 1 }),
  scenario(
    'behind a suspect',
    [
      ...together({ ...pending, lane: FIRST_OWN_LANE }, { lane: FIRST_OWN_LANE + 1 }),
      ...together(suspect, { lane: REDELIVERY_LANE }),
    ],
    { cells: 2, preemptions: 1 },
  ),
  scenario(
    'behind a cancelled suspect',
    [pending, ...together({ ...suspect, cancellable: true }, { lane: REDELIVERY_LANE })],
    { cells: 2, workers: 1 },
  ),
  scenario('spin', [plain, ...together(plain, plain)], { spins: true, preemptions: 2 }),
  scenario('three workers', together(plain, plain, plain), { workers: 3, slots: 4, spins: true, preemptions: 1 }),
  scenario('fork and throw', [grandchild], { throws: 1 }),
  scenario('fork and kill', [oneChild], { kills: 1 }),
  scenario('nested forks and kill', [grandchild], { kills: 1, preemptions: 2 }),
  scenario('nested forks and overflow', [grandchild], { overflows: 1 }),
  scenario('nested forks and evict', [grandchild], { evictions: 1, preemptions: 2 }),
  scenario('fork and heartbeat', [{ ...oneChild, watched: true }], { stalls: 1, preemptions: 2 }),
  scenario('fork beside an item', [oneChild, plain], { preemptions: 4 }),
  scenario('fork beside a busy worker', [pending, { ...oneChild, lane: FIRST_OWN_LANE + 1 }], {
    workers: 3,
    cells: 2,
    preemptions: 2,
  }),
  scenario('fork with three workers', [oneChild, plain], { workers: 3, spins: true, parked: false, preemptions: 1 }),
];

export function scenarioNamed(name: string): AnyScenario {
  const found = [...QUICK, ...DEEP].find((candidate) => candidate.name === name);
  if (!found) throw new Error(`There is no scenario "${name}"`);
  return found;
}

import { STORE } from '../engine/bus.js';
import type { Program } from '../engine/program.js';
import { checkAtEnd, checkAtRest } from './checks.js';
import { Coordinator } from './coordinator.js';
import type { Scenario } from './scenario.js';
import { WordNames } from './words.js';
import { Berth } from './worker.js';
import { World } from './world.js';

/** A coordinator and its workers, about to run a scenario. */
export function poolProgram(scenario: Scenario): Program {
  const world = new World(scenario);
  const { bus, at, initial, memory } = world;
  const names = new WordNames(world);
  const berths = memory.layout.berths.map((_, berth) => new Berth(world, berth));
  const coordinator = bus.connect(
    ({ kind, word, value }) => {
      if (kind === STORE) initial[word] = value;
      return initial[word];
    },
    () => new Coordinator(world),
  );
  const workers = () => berths.flatMap(({ worker }) => worker ?? []);
  return {
    bus,
    memory: initial,
    threads: [
      { name: 'coordinator', actor: coordinator, waiter: at.waiter },
      ...berths.map((actor, berth) => ({
        name: `worker ${berth}`,
        actor,
        waiter: at.waiter + 1 + berth,
        life: at.life + berth,
      })),
    ],
    kills: at.kills,
    overflows: at.overflows,
    isGuard: (word) => word >= at.parcelOnPort && word < at.guardsEnd,
    constants: [world, memory, memory.layout, ...memory.layout.lanes],
    checkAtRest: () => checkAtRest(world, coordinator, workers()),
    checkAtEnd: () => checkAtEnd(world, coordinator),
    nameOf: (word) => names.nameOf(word),
    describe: (word, value) => names.describe(word, value),
  };
}

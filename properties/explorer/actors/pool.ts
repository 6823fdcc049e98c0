/** Builds the program that the explorer runs for a scenario: a coordinator and its workers on one shared memory. */
import { STORE, WAIT } from '../engine/bus.js';
import type { Program } from '../engine/program.js';
import { checkAtEnd, checkAtRest } from './checks.js';
import { Coordinator } from './coordinator.js';
import type { Scenario } from './scenario.js';
import { WordNames } from './words.js';
import { Area } from './worker.js';
import { World } from './world.js';

/** A coordinator and its workers, about to run a scenario. */
export function poolProgram(scenario: Scenario): Program {
  const world = new World(scenario);
  const { bus, at, initial, memory } = world;
  const names = new WordNames(world);
  const areas = memory.layout.areas.map((_, area) => new Area(world, area));
  const coordinator = bus.connect(
    ({ kind, word, value }) => {
      if (kind === STORE) initial[word] = value;
      return kind === WAIT ? 1 : initial[word];
    },
    () => new Coordinator(world),
  );
  const workers = () => areas.flatMap(({ worker }) => worker ?? []);
  return {
    bus,
    memory: initial,
    threads: [
      { name: 'coordinator', actor: coordinator, waiter: at.waiter },
      ...areas.map((actor, area) => ({
        name: `worker ${area}`,
        actor,
        waiter: at.waiter + 1 + area,
        life: at.life + area,
      })),
    ],
    kills: at.kills,
    overflows: at.overflows,
    isGuard: (word) => word >= at.inputOnPort && word < at.guardsEnd,
    constants: [world, memory, memory.layout, ...memory.layout.lanes],
    checkAtRest: () => checkAtRest(world, coordinator, workers()),
    checkAtEnd: () => checkAtEnd(world, coordinator),
    nameOf: (word) => names.nameOf(word),
    describe: (word, value) => names.describe(word, value),
  };
}

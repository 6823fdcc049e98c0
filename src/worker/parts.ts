/** Lists what a worker is built on. Each module of the worker picks from this list the few parts that it needs. */
import { Region } from '../codec/index.js';
import type { Boot } from '../codec/port-messages.js';
import { now } from '../platform/clock.js';
import { Offers } from '../protocol/fork/offers.js';
import { Gauges } from '../protocol/memory/gauges.js';
import { type Memory, openMemory } from '../protocol/memory/layout.js';
import { Claimant } from '../protocol/queue/claimant.js';
import { Doorbell } from '../protocol/sleep/doorbell.js';
import type { CoordinatorPort } from './coordinator-port.js';
import type { Generators } from './generators.js';
import type { HostCalls } from './host-calls.js';
import type { KnownHandles } from './known-handles.js';
import type { Tasks } from './tasks.js';

/** What the coordinator tells a new worker, apart from the port. */
export type WorkerBoot = Omit<Boot, 'port'>;

/** How the modules of a worker hand control back to its loop. */
export interface LoopControl {
  /** Looks for work again. It must not be called from inside a task. */
  resume(): void;
  /** Tells publishers not to count on this worker. It must be called before user code runs outside a claim. */
  stopSearching(): void;
}

export interface Parts {
  readonly workerId: number;
  /** The number of the area of shared memory that belongs to this worker. */
  readonly area: number;
  readonly cores: number;
  readonly errorClasses: readonly string[];
  readonly concurrency: number;
  readonly unpooledBuffers: boolean;
  readonly memory: Memory;
  readonly bytes: Region;
  readonly inputShapes: Region;
  readonly resultShapes: Region;
  readonly doorbell: Doorbell;
  readonly claimant: Claimant;
  readonly offers: Offers;
  readonly gauges: Gauges;
  readonly port: CoordinatorPort;
  readonly handles: KnownHandles;
  readonly hostCalls: HostCalls;
  readonly generators: Generators;
  readonly tasks: Tasks;
  readonly loop: LoopControl;
}

/** The parts that exist before the worker is put together. */
export type EarlyParts = Pick<Parts, 'port' | 'handles' | 'hostCalls' | 'generators' | 'tasks'>;

/** Opens this worker's views of the shared memory. */
export function openParts(boot: WorkerBoot, early: EarlyParts, loop: LoopControl): Parts {
  const { workerId, area, cores, concurrency, errorClasses } = boot;
  const memory = openMemory(boot.layout, boot.words);
  const doorbell = new Doorbell(new Int32Array(boot.doorbell));
  const claimant = new Claimant(memory, doorbell, area, boot.index, now);
  claimant.ownLaneFirst = boot.ownLaneFirst && concurrency === 1;
  return {
    workerId,
    area,
    cores,
    errorClasses,
    concurrency,
    unpooledBuffers: boot.unpooledBuffers === true,
    memory,
    bytes: new Region(boot.bytes),
    inputShapes: new Region(boot.inputShapes),
    resultShapes: new Region(boot.resultShapes),
    doorbell,
    claimant,
    offers: new Offers(memory, claimant.parking),
    gauges: new Gauges(memory, area),
    ...early,
    loop,
  };
}

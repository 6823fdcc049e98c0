import { Region } from '../codec/index.js';
import type { Boot } from '../codec/port-messages.js';
import { now } from '../platform/clock.js';
import { Offers } from '../protocol/fork/offers.js';
import { Gauges } from '../protocol/memory/gauges.js';
import { type Memory, openMemory } from '../protocol/memory/layout.js';
import { Claimant } from '../protocol/queue/claimant.js';
import { Doorbell } from '../protocol/sleep/doorbell.js';
import { Forks } from './fork/forks.js';
import type { Mailbox } from './mailbox.js';
import type { Tasks } from './tasks.js';

/** How the parts of a worker hand control to its loop. */
export interface Loop {
  /** Looks for work again. Not from inside a task. */
  resume(): void;
  /** Before running user code outside a claim: publishers must stop counting on this worker. */
  stopSearching(): void;
}

/** What all the parts of one worker thread share. */
export class Host {
  readonly boot: Boot;
  readonly memory: Memory;
  readonly bytes: Region;
  readonly doorbell: Doorbell;
  readonly claimant: Claimant;
  readonly offers: Offers;
  readonly gauges: Gauges;
  readonly mailbox: Mailbox;
  readonly tasks: Tasks;
  readonly loop: Loop;
  readonly forks: Forks;

  constructor(boot: Boot, mailbox: Mailbox, tasks: Tasks, loop: Loop) {
    this.boot = boot;
    this.memory = openMemory(boot.layout, boot.words);
    this.bytes = new Region(boot.bytes);
    this.doorbell = new Doorbell(new Int32Array(boot.doorbell));
    this.claimant = new Claimant(this.memory, this.doorbell, boot.area, boot.index, now);
    this.offers = new Offers(this.memory, this.claimant.parking);
    this.gauges = new Gauges(this.memory, boot.area);
    this.mailbox = mailbox;
    this.tasks = tasks;
    this.loop = loop;
    this.forks = new Forks(this);
  }
}

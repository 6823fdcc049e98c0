/** Stands in for `src/platform/threads.ts`: simulated threads, each of which runs the real `runWorker`. */
import type { MessagePort } from 'node:worker_threads';
import type { WorkerBoot } from '../../../src/worker/parts.js';
import { runWorker } from '../../../src/worker/run-worker.js';
import { countDeath } from '../checks/deaths.js';
import { record, type WorkerRecord } from '../checks/record.js';
import { checkTermination } from '../checks/terminations.js';
import { addWaiter, simulatedAtomics } from '../machine/atomics.js';
import { suspend } from '../machine/coroutines.js';
import { machine, Thread } from '../machine/machine.js';
import { Emitter } from './emitter.js';
import { Port } from './port.js';

export * from '../../../src/platform/threads.js';

/** A thread that is terminated may still make this many steps, or rest this long. */
const LAST_STEPS = 30;
const LAST_MS = 3;

export class SimulatedWorker extends Emitter {
  readonly threadId = record.workers.length + 1;
  readonly thread: Thread;
  readonly mainPort: Port;
  /** While it is inside a native call, a thread cannot be terminated. */
  isInNativeCall = false;
  private readonly port: Port;
  private readonly entry: WorkerRecord;

  constructor(boot: WorkerBoot) {
    super();
    this.thread = new Thread(`worker ${boot.workerId}.${this.threadId}`);
    [this.mainPort, this.port] = Port.between(machine.main, this.thread);
    this.entry = record.addWorker(this, boot);
    this.ref();
    const environment = {
      port: this.port as unknown as MessagePort,
      loadModule: async () => record.loadModule(),
      exit: exitThread,
    };
    machine.threads.push(this.thread);
    machine.after(machine.random() * LAST_MS, () => this.thread.addEvent(this, () => runWorker(boot, environment)));
  }

  ref(): void {
    if (!this.entry.hasExited) machine.main.handles.add(this);
  }

  unref(): void {
    machine.main.handles.delete(this);
  }

  terminate(): void {
    checkTermination(this.entry);
    this.ref();
    const stop = (): void => {
      if (this.isInNativeCall || this.thread.stalls > 0) machine.after(LAST_MS * 10, stop);
      else this.die(1);
    };
    this.thread.setTrap(machine.below(LAST_STEPS), stop);
    machine.after(machine.random() * LAST_MS, stop);
  }

  /** Ends the thread where it stands. A pending request of Node's may keep its `exit` back for `lingerMs`. */
  die(code: number, error?: Error, lingerMs = 0): void {
    if (!this.thread.isAlive) return;
    record.tell(`ends with code ${code}`, this.thread);
    countDeath(this.entry);
    machine.kill(this.thread);
    this.port.close();
    if (error) machine.main.addEvent(this, () => this.emit('error', error));
    const exit = (): void => {
      this.entry.hasExited = true;
      this.unref();
      record.tell(`sees ${this.thread.name} exit`);
      this.emit('exit', code);
    };
    machine.after(lingerMs + machine.random() ** 4 * LAST_MS, () => machine.main.addEvent(this, exit));
  }
}

export function startThread(_script: string, _options: object, boot: WorkerBoot): object {
  const worker = new SimulatedWorker(boot);
  return { worker, port: worker.mainPort };
}

export function exitThread(code: number): void {
  record.currentWorker().handle.die(code);
  suspend();
}

export function pollPort({ inbox }: Port): { message: unknown } | undefined {
  simulatedAtomics.pause();
  return inbox.length === 0 ? undefined : { message: inbox.shift() };
}

/** Holds the current thread, as a long computation or a synchronous call would. */
export function block(ms: number): void {
  const thread = machine.current;
  thread.holds++;
  machine.after(ms, () => thread.holds--);
  suspend();
}

export function wait(words: Int32Array, index: number, value: number, ms = Infinity): string {
  if (words[index] !== value) return 'not-equal';
  const thread = machine.current;
  let outcome = '';
  thread.holds++;
  addWaiter(words, index, ms, (how) => {
    outcome = how;
    thread.holds--;
  });
  suspend();
  return outcome;
}

export function waitAsync(words: Int32Array, index: number, value: number, ms = Infinity): object {
  if (words[index] !== value) return { async: false, value: 'not-equal' };
  const thread = machine.current;
  const woken = new Promise((resolve) =>
    addWaiter(words, index, ms, (how) => thread.addEvent('waits', () => resolve(how))),
  );
  return { async: true, value: woken };
}

export function usedHeapBytes(): number {
  return 0;
}

/**
 * Runs one worker: loads the task module, puts the worker together and starts its loop. All of its state is made here,
 * so any number of workers can share a thread.
 */
import type { MessagePort } from 'node:worker_threads';
import { Region } from '../codec/index.js';
import type { ToCoordinator } from '../codec/port-messages.js';
import { TaskNames } from '../protocol/memory/task-names.js';
import { SendWindow } from '../protocol/queue/send-window.js';
import { Attempts } from './attempts.js';
import { CoordinatorPort } from './coordinator-port.js';
import { Departure, type Exit, packFailure, workerInfo } from './departure.js';
import { Forks } from './fork/forks.js';
import { Generators } from './generators.js';
import { HostCalls } from './host-calls.js';
import { KnownHandles } from './known-handles.js';
import { type EarlyParts, openParts, type WorkerBoot } from './parts.js';
import { Scope, type ScopeServices } from './scope.js';
import { runStickyCalls } from './sticky.js';
import { Tasks } from './tasks.js';
import { WorkerChannel } from './worker-channel.js';
import { WorkerLoop } from './worker-loop.js';

/** What a worker needs from the place where it runs. */
export interface WorkerEnvironment {
  /** The worker's end of its port to the coordinator. The environment closes it after the worker has ended. */
  readonly port: MessagePort;
  /** Set if the worker runs on the coordinator's own thread, and so must never wait for it. */
  readonly sharesThread?: boolean;
  /** Gives the exports of the task module. */
  loadModule(href: string): Promise<Record<string, unknown>>;
  /** Called once when the worker ends of its own accord. It may return, since the worker has halted by then. */
  exit(code: number): void;
  /** Called before the module loads, with a `post` whose messages are read before the worker's next ack. */
  forwardOutput?(post: (message: ToCoordinator) => void): void;
  /** Called before the module loads, with the window that is to hold back its messages on `parentPort`. */
  paceMessages?(window: SendWindow): void;
  /** Awaited after `teardown`, so that writes under way can finish. */
  flush?(isProcessEnding: boolean): Promise<void>;
}

export interface RunningWorker {
  /** Stops the worker as terminating its thread would. Tasks under way run on, but nothing more is claimed or acked. */
  halt(): void;
}

export function runWorker(boot: WorkerBoot, environment: WorkerEnvironment): RunningWorker {
  const handles = new KnownHandles(new Region(boot.inputShapes), () => port.readUrgent());
  // They are taken out of the boot message, which would keep their memory for as long as the worker lives.
  for (const message of boot.handles.splice(0)) handles.receive(message);
  // A worker that waited for room on the coordinator's own thread would wait in vain.
  const mayBlock = environment.sharesThread !== true;
  const window = mayBlock && boot.sendWindow ? new SendWindow(new Int32Array(boot.sendWindow)) : undefined;
  const port: CoordinatorPort = new CoordinatorPort(
    environment.port,
    (message) => {
      if (message.type === 'handle' || message.type === 'forget') handles.receive(message);
      else channel.receive(message);
    },
    window,
  );
  const channel = new WorkerChannel(boot, port, environment.sharesThread === true, {
    answered: (header, value) => hostCalls.answered(header, value),
    credited: (header) => generators.credited(header),
    offered: (hint, depth) => loop?.nested.offered(hint, depth),
  });
  const hostCalls: HostCalls = new HostCalls(channel, port);
  const generators: Generators = new Generators(channel);
  let loop: WorkerLoop | undefined;
  let halted = false;

  function halt(): void {
    halted = true;
    channel.close();
    loop?.halt();
  }

  function exit(code: number): void {
    if (halted) return;
    halt();
    environment.exit(code);
  }

  async function start(): Promise<void> {
    let tasks: Tasks;
    try {
      const names = new TaskNames(new Uint16Array(boot.taskNames));
      tasks = new Tasks(await environment.loadModule(boot.module), names, boot.dynamicTasks);
      if (!halted) await tasks.setup?.(workerInfo(boot));
      // The inputs are taken out of the boot message, which lives as long as the worker.
      if (boot.sticky.length > 0)
        await runStickyCalls(boot.sticky.splice(0), { ...boot, tasks, hostCalls }, () => halted);
    } catch (error) {
      if (!halted) port.post({ type: 'loadFailed', error: packFailure(error) });
      exit(1);
      return;
    }
    if (halted) return;
    port.post({ type: 'loaded', tasks: tasks.names });
    loop = assemble(
      boot,
      { port, tasks, handles, hostCalls, generators },
      { flush: environment.flush, exit: () => exit(0) },
    );
    port.onMessage(loop.receive.bind(loop));
    loop.resume();
  }

  environment.forwardOutput?.((message) => port.post(message));
  if (window !== undefined) environment.paceMessages?.(window);
  start();
  return { halt };
}

/** Builds the worker from the bottom up. A part reaches one that is built after it only through a callback. */
function assemble(boot: WorkerBoot, early: EarlyParts, exit: Exit): WorkerLoop {
  const parts = openParts(boot, early, {
    resume: () => loop.resume(),
    stopSearching: () => loop.stopSearching(),
  });
  const { workerId, memory, claimant, offers } = parts;
  const forks = new Forks(
    parts,
    (hint, format, itemId, attempt) => new Scope(services, hint, 0, format, itemId, attempt),
  );
  const services: ScopeServices = { workerId, memory, claimant, offers, ...early, forks: forks.own };
  const attempts = new Attempts(parts, services, forks.guard, (cell) => loop.freeCell(cell));
  const loop: WorkerLoop = new WorkerLoop(parts, attempts, forks, new Departure(parts, boot, exit));
  return loop;
}

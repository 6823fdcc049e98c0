/**
 * Runs an instance's code in step with its log. The code sees nothing but the log, one event at a time and in the log's
 * order, and runs as far as it can between two events. A first run and a replay are therefore the same thing, and every
 * race has the same winner in both.
 */
import { now, SLICE_MS, setImmediate } from '../../platform/clock.js';
import type { StoredEvent } from '../store/contract.js';
import type { Command } from './command.js';
import type { HandedOver, Inbox } from './inbox.js';
import { runWorkflowCode } from './late-awaits.js';
import { isRecordType, labelOf, nameIn, RETRY, SIGNAL } from './log.js';
import { Matcher, nondeterministic } from './matcher.js';
import { isRevoked, type LastingState, wasRetried } from './state.js';

/** How far a chain of `cause` is followed. */
const MAX_CAUSES = 10;

/** An outcome on its way to the code. */
export interface Delivery {
  command: Command;
  event: StoredEvent;
}

export interface Thrown {
  error: unknown;
  /** The failed command that led to the error, if that can be told. */
  origin: Delivery | undefined;
  /** Whether the error is that command's own, and not one that the code made. */
  passedOn: boolean;
}

export type Ending = { result: unknown } | Thrown;

/** What `wf.continueAsNew` gives the code to return. */
export class Continuation {
  readonly input: Uint8Array;

  constructor(input: Uint8Array) {
    this.input = input;
  }
}

let sliceEnd = 0;
let nextSlice: Promise<void> | undefined;

/** All replays together give way to the event loop after each slice of time. */
function shareEventLoop(): Promise<void> | undefined {
  if (now() < sliceEnd) return undefined;
  nextSlice ??= new Promise((resolve) => {
    setImmediate(() => {
      nextSlice = undefined;
      sliceEnd = now() + SLICE_MS;
      resolve();
    });
  });
  return nextSlice;
}

export class Replay {
  ending: Ending | undefined;
  /** Whether the code has called `wf.continueAsNew`. */
  meansToContinue = false;
  readonly matcher: Matcher;
  /** The commands that await an outcome, by ref. */
  readonly open = new Map<string, Command>();
  /** Those of them that are not steps or children: sleeps, waits, maps and memos. */
  readonly timed = new Set<Command>();
  readonly #inbox: Inbox;
  readonly #state: LastingState;
  #abandoned: Command[] = [];
  /** Outcomes that were in the log before their command was issued. */
  readonly #overdue: Delivery[] = [];
  /** The errors that commands have thrown into the code. */
  readonly #origins = new WeakMap<object, Delivery>();
  #lastRejection: Delivery | undefined;
  /** The outcome that the code is reacting to, or last reacted to. */
  #current: Delivery | undefined;
  #deliveries = 0;
  #hasSeenFailure = false;
  #codeMayRun = false;

  constructor(inbox: Inbox, state: LastingState, strictAfter: number | undefined) {
    this.#state = state;
    this.matcher = new Matcher(strictAfter);
    this.#inbox = inbox;
  }

  /** Runs the code up to its first wait. */
  start(code: () => unknown): Promise<void> {
    return this.#run(() => {
      new Promise((resolve) => resolve(code())).then(
        (result) => this.#end({ result }),
        (error) => this.#end(this.#traced(error)),
      );
    });
  }

  async apply(event: StoredEvent): Promise<void> {
    const { type, ref } = event;
    if (isRecordType(type)) return this.matcher.record(event, wasRetried(event, this.#state));
    if (type === RETRY) return this.#restartMaps();
    if (isRevoked(event, this.#state)) return this.matcher.forget(ref, this.open.get(ref));
    if (type === SIGNAL) this.#inbox.add(event);
    if (this.#hasStopped) return;
    const command = this.open.get(ref);
    const delivery = type === SIGNAL ? this.#answeredWait(nameIn(ref)) : command && { command, event };
    if (delivery) return this.#run(() => this.#deliver(delivery));
    this.matcher.keepOutcome(event);
  }

  /** Workflow code calls this, through its context. */
  issue(command: Command): void {
    if (!this.#codeMayRun) {
      this.matcher.conflict ??= nondeterministic(
        `"${labelOf(command.ref)}" was asked for inside wf.memo, or after the workflow awaited something that is not from wf.`,
      );
      throw this.matcher.conflict;
    }
    command.askedAt = this.#deliveries;
    command.followsFailure = this.#hasSeenFailure;
    command.place = this.#current?.command.place;
    this.open.set(command.ref, command);
    if (!command.work) this.timed.add(command);
    const outcome = this.matcher.ask(command);
    const event = (command.type === 'wait' && this.#inbox.take(command.ref, outcome?.seq)) || outcome;
    if (event) this.#overdue.push({ command, event });
  }

  /** The context calls this with each error that it throws into the code, while the outcome is being delivered. */
  noteRejection(error: unknown): void {
    this.#lastRejection = this.#current;
    this.noteOrigin(error);
  }

  /** Notes that an error comes from the outcome that is being delivered, in case the code throws it later. */
  noteOrigin(error: unknown): void {
    if (this.#current && Object(error) === error) this.#origins.set(error as object, this.#current);
  }

  /** The code no longer wants this outcome. A step that has not started is withdrawn. */
  abandon(command: Command): void {
    if (this.#close(command)) this.#abandoned.push(command);
  }

  /** The ids of abandoned steps, each given once. */
  takeAbandoned(): string[] {
    const ids = this.#abandoned.flatMap((command) => command.runId ?? []);
    this.#abandoned = [];
    return ids;
  }

  /** What the next generation needs to know of this one's signals. */
  handOverSignals(date: number): HandedOver {
    // These were taken for a wait, and the code ended too soon to see them.
    const undelivered = this.#overdue.map(({ event }) => event).filter(({ type }) => type === SIGNAL);
    return this.#inbox.handOver(undelivered, date);
  }

  get #hasStopped(): boolean {
    return this.ending !== undefined || this.matcher.conflict !== undefined;
  }

  #end(ending: Ending): void {
    // An ending that no event brought about would not come at the same place in the next replay.
    if (this.#codeMayRun) this.ending = ending;
    else
      this.matcher.conflict ??= nondeterministic('The workflow ended after it awaited something that is not from wf.');
  }

  /** An error comes from a command that threw it or its cause, or else from one that has failed just now. */
  #traced(error: unknown): Thrown {
    for (let depth = 0, link = error; depth < MAX_CAUSES && Object(link) === link; depth++) {
      const origin = this.#origins.get(link as object);
      if (origin) return { error, origin, passedOn: depth === 0 };
      link = Object.getOwnPropertyDescriptor(link, 'cause')?.value;
    }
    return { error, origin: this.#lastRejection === this.#current ? this.#current : undefined, passedOn: false };
  }

  /** After a retry, the deadline of each open map starts again. */
  #restartMaps(): void {
    for (const command of this.timed) {
      if (command.type === 'map' && command.timer) this.matcher.forget(command.ref, command);
    }
    this.matcher.excuseNew();
  }

  /** The oldest open wait of this name for which there is a signal. */
  #answeredWait(name: string): Delivery | undefined {
    for (const command of this.timed) {
      const event = command.type === 'wait' && nameIn(command.ref) === name && this.#inbox.take(command.ref);
      if (event) return { command, event };
    }
    return undefined;
  }

  #close(command: Command): boolean {
    this.timed.delete(command);
    this.matcher.close(command);
    return this.open.delete(command.ref);
  }

  #deliver(delivery: Delivery): void {
    if (!this.#close(delivery.command)) return;
    this.#current = delivery;
    this.#deliveries++;
    const { type } = delivery.event;
    this.#hasSeenFailure ||= type !== 'completed' && type !== SIGNAL && delivery.command.type !== 'sleep';
    delivery.command.settle(delivery.event);
  }

  /** Lets the code react to `enter`, and then to each overdue outcome that it reaches, oldest first. */
  async #run(enter: () => void): Promise<void> {
    for (let next: (() => void) | undefined = enter; next; next = this.#nextOverdue()) {
      await shareEventLoop();
      this.#codeMayRun = true;
      try {
        await runWorkflowCode(next);
      } finally {
        this.#codeMayRun = false;
      }
    }
  }

  #nextOverdue(): (() => void) | undefined {
    if (this.#hasStopped) return undefined;
    const oldest = this.#overdue.sort((left, right) => right.event.seq - left.event.seq).pop();
    return oldest && (() => this.#deliver(oldest));
  }
}

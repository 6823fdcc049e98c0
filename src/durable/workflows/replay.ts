// Workflow code sees nothing but its log, one event at a time and in the log's order, and runs as far as it can between
// two events. A first run and a replay are therefore the same thing, and every race has the same winner in both.

import { SkuaError } from '../../api/errors.js';
import type { Settings } from '../records.js';
import type { StoredEvent } from '../store/contract.js';
import { type CommandRecord, isRecordType, labelOf, nameIn, type RecordType, recordOf, SIGNAL } from './log.js';

/** Replays give way to the event loop after this long. */
const SLICE_MS = 1;

/** Something that workflow code has asked for. */
export interface Command extends Pick<CommandRecord, 'task' | 'count' | 'until' | 'runId'> {
  readonly type: RecordType;
  readonly ref: string;
  /** Gives `until` when the command is carried out. */
  timer?(now: number): number;
  /** For a step or a child, until it is recorded. An element has its map's deadline. */
  work?: { input: Uint8Array; settings: Settings; compensate: string | undefined; map?: Command };
  compute?(): unknown;
  /** Takes the outcome, or for a wait the signal, to the code. */
  settle(event: StoredEvent): void;
}

export type Ending = { result: unknown } | { error: unknown };

type Recorded = Pick<Command, 'type' | 'task' | 'count' | 'until' | 'runId'>;

export function nondeterministic(message: string, details?: { cause: unknown }): SkuaError {
  return new SkuaError('SKUA_NONDETERMINISTIC', message, details);
}

function describe({ type, task, count }: Recorded): string {
  return `a ${type}${task === undefined ? '' : ` of "${task}"`}${count === undefined ? '' : ` over ${count} inputs`}`;
}

let sliceEnd = 0;
let nextSlice: Promise<void> | undefined;

function shareEventLoop(): Promise<void> | undefined {
  if (performance.now() < sliceEnd) return undefined;
  nextSlice ??= new Promise((resolve) => {
    setImmediate(() => {
      nextSlice = undefined;
      sliceEnd = performance.now() + SLICE_MS;
      resolve();
    });
  });
  return nextSlice;
}

/** A tick that is queued from a microtask runs when there are no microtasks left, however deep their chain. */
function microtasksDrained(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}

/** One run of an instance's code, kept in step with its log. */
export class Replay {
  ending: Ending | undefined;
  /** Why the code and the log cannot go on together. */
  conflict: SkuaError | undefined;
  /** Commands that await an outcome and are not steps or children: sleeps, waits, maps and memos. */
  readonly timed = new Set<Command>();
  readonly #open = new Map<string, Command>();
  readonly #unrecorded = new Map<string, Command>();
  #fresh: Command[] = [];
  #abandoned: Command[] = [];
  /** Records that the code has not asked for yet, which happens when a deploy has put a new step before them. */
  readonly #unasked = new Map<string, Recorded & { outcome?: StoredEvent }>();
  /** Outcomes that were in the log before their command was issued. */
  readonly #overdue: { command: Command; event: StoredEvent }[] = [];
  readonly #signals = new Map<string, StoredEvent[]>();
  readonly #seenSignals = new Set<string>();
  #codeMayRun = false;

  /** Runs the code up to its first wait. */
  start(code: () => unknown): Promise<void> {
    return this.#run(() => {
      new Promise((resolve) => resolve(code())).then(
        (result) => this.#end({ result }),
        (error) => this.#end({ error }),
      );
    });
  }

  async apply(event: StoredEvent): Promise<void> {
    const { type, ref } = event;
    if (isRecordType(type)) {
      const command = this.#unrecorded.get(ref);
      this.#unrecorded.delete(ref);
      const { task, count, until, runId } = recordOf(event);
      if (command) this.#match(command, { type, task, count, until, runId });
      else this.#unasked.set(ref, { type, task, count, until, runId });
      return;
    }
    if (this.ending || this.conflict) return;
    const command = type === SIGNAL ? this.#waiterFor(event) : this.#open.get(ref);
    if (command) return this.#run(() => this.#settle(command, event));
    const unasked = this.#unasked.get(ref);
    if (unasked) unasked.outcome ??= event;
  }

  /** Called by workflow code, through its context. */
  issue(command: Command): void {
    if (!this.#codeMayRun) {
      this.conflict ??= nondeterministic(
        `"${labelOf(command.ref)}" was asked for inside wf.memo, or after the workflow awaited something that is not from wf.`,
      );
      throw this.conflict;
    }
    const { ref } = command;
    this.#open.set(ref, command);
    if (!command.work) this.timed.add(command);
    const recorded = this.#unasked.get(ref);
    if (recorded) {
      this.#unasked.delete(ref);
      this.#match(command, recorded);
    } else {
      this.#unrecorded.set(ref, command);
      this.#fresh.push(command);
    }
    let event = recorded?.outcome;
    const signals = command.type === 'wait' ? this.#signals.get(nameIn(ref)) : undefined;
    if (signals?.length && (!event || signals[0].seq < event.seq)) event = signals.shift();
    if (event) this.#overdue.push({ command, event });
  }

  /** The code no longer wants this outcome. A step that has not started is withdrawn. */
  abandon(command: Command): void {
    if (!this.#open.delete(command.ref)) return;
    this.timed.delete(command);
    this.#abandoned.push(command);
  }

  /** Whether any event could still move the code on. */
  get awaitsLog(): boolean {
    return this.#open.size > 0;
  }

  /** Once the log has been applied to its end: the commands to carry out, each given once. */
  takeNew(): Command[] {
    const commands = this.#fresh.filter(({ ref }) => this.#unrecorded.has(ref) && this.#open.has(ref));
    this.#fresh = [];
    return commands;
  }

  /** The ids of abandoned steps, each given once. */
  takeAbandoned(): string[] {
    const ids = this.#abandoned.flatMap((command) => command.runId ?? []);
    this.#abandoned = [];
    return ids;
  }

  /** The first record, of one of these types or of any, that the code has not asked for. */
  firstUnasked(types?: readonly RecordType[]): string | undefined {
    for (const [ref, recorded] of this.#unasked) {
      if (types?.includes(recorded.type) ?? true) return `"${labelOf(ref)}", ${describe(recorded)}`;
    }
    return undefined;
  }

  #end(ending: Ending): void {
    // An ending that no event brought about would not come at the same place in the next replay.
    if (this.#codeMayRun) this.ending = ending;
    else this.conflict ??= nondeterministic('The workflow ended after it awaited something that is not from wf.');
  }

  #match(command: Command, recorded: Recorded): void {
    if (command.type !== recorded.type || command.task !== recorded.task || command.count !== recorded.count) {
      this.conflict ??= nondeterministic(
        `The history has "${labelOf(command.ref)}" as ${describe(recorded)}, and the code now asks for ${describe(command)}.`,
      );
    }
    command.until = recorded.until;
    command.runId = recorded.runId;
    command.work = undefined;
  }

  /** The oldest open wait for this signal. Without one, the signal is kept. */
  #waiterFor(signal: StoredEvent): Command | undefined {
    if (this.#seenSignals.has(signal.ref)) return undefined;
    this.#seenSignals.add(signal.ref);
    const name = nameIn(signal.ref);
    for (const command of this.timed) if (command.type === 'wait' && nameIn(command.ref) === name) return command;
    const kept = this.#signals.get(name);
    if (kept) kept.push(signal);
    else this.#signals.set(name, [signal]);
    return undefined;
  }

  #settle(command: Command, event: StoredEvent): void {
    if (!this.#open.delete(command.ref)) return;
    this.timed.delete(command);
    command.settle(event);
  }

  /** Lets the code react to `act`, and then to each overdue outcome that it reaches, oldest first. */
  async #run(act: () => void): Promise<void> {
    for (let next: (() => void) | undefined = act; next && !this.ending && !this.conflict; next = this.#nextOverdue()) {
      await shareEventLoop();
      this.#codeMayRun = true;
      try {
        next();
        await microtasksDrained();
      } finally {
        this.#codeMayRun = false;
      }
    }
  }

  #nextOverdue(): (() => void) | undefined {
    const oldest = this.#overdue.sort((left, right) => right.event.seq - left.event.seq).pop();
    return oldest && (() => this.#settle(oldest.command, oldest.event));
  }
}

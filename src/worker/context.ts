import { abortError } from '../api/errors.js';
import { Encoder } from '../codec/index.js';
import { pack, refusedByPort } from '../codec/port-payload.js';
import { now } from '../platform/clock.js';
import { ABANDONED, NO_OFFER } from '../protocol/fork/offers.js';
import { PROGRESS } from '../protocol/memory/format.js';
import { SLOT_ID } from '../protocol/memory/layout.js';
import { slotBase, slotOfHint, WATCHED } from '../protocol/memory/slot.js';
import type { Forks } from './fork/forks.js';
import type { Frame } from './fork/frame.js';
import type { Host } from './host.js';
import type { Task } from './tasks.js';

type Fork = (name: string, input: unknown) => Frame;

/** What few contexts need. */
class Extras {
  /** The first context of this tree on this thread: the item's own, or that of a stolen child. */
  origin: Context;
  /** Of a stolen child and all that it forks. */
  ticket = NO_OFFER;
  /** Of a stolen child: its ancestor on this thread, which cannot pass an abort down while the child holds the thread. */
  ancestor: Context | undefined = undefined;
  /** Async children between here and the item. */
  depth = 0;
  /** Frames up to this order were forked before this context's first. */
  mark = 0;
  children: Set<Context> | undefined = undefined;
  controller: AbortController | undefined = undefined;
  reason: Error | undefined = undefined;

  constructor(origin: Context) {
    this.origin = origin;
  }
}

/** A task's second argument, and the worker's record of the attempt. `TaskContext` is the part that tasks may use. */
export class Context {
  attempt: number;
  itemId: number;
  key: string | undefined = undefined;
  context: unknown = undefined;

  readonly forks: Forks;
  readonly hint: number;
  readonly cell: number;
  readonly format: number;
  stolen = false;
  ended = false;
  /** The task of the latest fork, which spares the next its look-up. */
  private forkTask: Task | undefined = undefined;
  private forker: Fork | undefined = undefined;
  private rare: Extras | undefined = undefined;

  constructor(forks: Forks, hint: number, cell: number, format: number, itemId: number, attempt: number) {
    this.attempt = attempt;
    this.itemId = itemId;
    this.forks = forks;
    this.hint = hint;
    this.cell = cell;
    this.format = format;
  }

  private get host(): Host {
    return this.forks.host;
  }

  get extras(): Extras {
    this.rare ??= new Extras(this);
    return this.rare;
  }

  get workerId(): number {
    return this.host.boot.workerId;
  }

  get aborted(): boolean {
    const { rare } = this;
    if (rare?.reason !== undefined) return true;
    // Once the attempt has ended, its cell or offer speaks of other work.
    if (this.ended || rare?.origin.ended) return false;
    if (rare !== undefined && rare.ticket !== NO_OFFER) {
      return this.host.offers.phaseOf(rare.ticket) >= ABANDONED || rare.origin.extras.ancestor?.aborted === true;
    }
    return (this.hint & WATCHED) !== 0 && this.host.claimant.cells.isSignalled(this.cell);
  }

  get signal(): AbortSignal {
    const { extras } = this;
    extras.controller ??= new AbortController();
    if (this.aborted) extras.controller.abort(this.abortReason());
    return extras.controller.signal;
  }

  // These are getters so that they still work when a task destructures its context.

  get heartbeat(): () => void {
    return () => this.beat();
  }

  get progress(): (value: unknown) => void {
    return (value) => this.report(value);
  }

  get fork(): Fork {
    this.forker ??= this.newForker();
    return this.forker;
  }

  abortReason(): Error {
    return this.rare?.reason ?? abortError();
  }

  /** The context of an async child that runs on this thread. */
  beget(): Context {
    const child = new Context(this.forks, this.hint, this.cell, this.format, this.itemId, this.attempt);
    const { extras } = this;
    child.key = this.key;
    child.context = this.context;
    child.extras.origin = extras.origin;
    child.extras.ticket = extras.ticket;
    child.extras.depth = extras.depth + 1;
    extras.children ??= new Set();
    extras.children.add(child);
    return child;
  }

  /** Signals the task and, at any depth, its children. */
  abort(reason: Error): void {
    const pending: Context[] = [this];
    for (let context = pending.pop(); context !== undefined; context = pending.pop()) {
      const { extras } = context;
      if (extras.reason !== undefined) continue;
      extras.reason = reason;
      for (const child of extras.children ?? []) pending.push(child);
      if (context.hasForked()) this.forks.dropAll(context, reason);
      extras.controller?.abort(reason);
    }
  }

  hasExtras(): boolean {
    return this.rare !== undefined;
  }

  /** Between two calls of a batch: the next gets neither the children nor the abort listeners of the last. */
  renew(): void {
    this.dropChildren();
    this.extras.controller = undefined;
  }

  hasForked(): boolean {
    return this.forkTask !== undefined;
  }

  /** After the task has returned: drops the children that it did not join. */
  dropChildren(): void {
    if (!this.hasForked()) return;
    this.forkTask = undefined;
    this.forks.dropAll(this, undefined);
    const { children } = this.extras;
    if (children?.size) for (const child of children) child.abort(abortError());
  }

  private newForker(): Fork {
    return (name, input) => {
      const known = this.forkTask;
      return this.forks.push(this, known !== undefined && known.name === name ? known : this.lookUp(name), input);
    };
  }

  private lookUp(name: string): Task {
    const task = this.host.tasks.byName(name);
    if (task.missing) task.run(undefined, this);
    if (!this.hasForked()) this.extras.mark = this.forks.begin(this);
    // Each fork after the end must come this way, to be dropped.
    if (!this.ended) this.forkTask = task;
    return task;
  }

  private beat(): void {
    const { cells } = this.host.claimant;
    const { origin, ticket } = this.extras;
    if (origin.ended) return;
    if ((this.hint & WATCHED) !== 0) {
      const time = now();
      if (ticket === NO_OFFER) cells.heartbeat(this.cell, time);
      else if (this.isInItsSlot()) cells.heartbeatAsGuest(slotOfHint(this.hint), time);
    }
    this.forks.restockIfAsked();
  }

  /** A stolen child can outlive its root, whose slot then goes to another item. */
  private isInItsSlot(): boolean {
    const { memory } = this.host;
    return memory.floats[(slotBase(memory, slotOfHint(this.hint)) + SLOT_ID) >> 1] === this.itemId;
  }

  private report(value: unknown): void {
    if ((this.format & PROGRESS) === 0 || this.ended) return;
    const encoder = new Encoder(undefined, 'progress');
    encoder.encode(value);
    try {
      this.host.mailbox.post({ type: 'progress', itemId: this.itemId, attempt: this.attempt, payload: pack(encoder) });
    } catch (cause) {
      throw refusedByPort('progress value', cause);
    }
  }
}

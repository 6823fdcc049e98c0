/**
 * A scope is the worker's private record of a running task: an attempt, an async child or a stolen child. It knows
 * whether the work is still wanted, and does what the task asks for through its `ctx`.
 */
import { abortError, describeError, SkuaError } from '../api/errors.js';
import { Encoder } from '../codec/index.js';
import { pack, refusedByPort } from '../codec/port-payload.js';
import { now } from '../platform/clock.js';
import { ABANDONED, NO_OFFER } from '../protocol/fork/offers.js';
import { LENIENT_PROGRESS, PROGRESS } from '../protocol/memory/format.js';
import { SLOT_ID } from '../protocol/memory/layout.js';
import { slotBase, slotOfHint, WATCHED } from '../protocol/memory/slot.js';
import { type ContextSource, type Fork, TaskContext } from './context.js';
import type { HostFunctions } from './host-calls.js';
import type { Parts } from './parts.js';
import type { Task } from './tasks.js';

/** A scope's forks of one task. Only the scheduler looks at `owner`. */
interface ForkSite {
  readonly owner: unknown;
  readonly scope: Scope;
  readonly task: Task;
}

/** What a scope asks of the worker's fork scheduler. */
export interface ForkScheduler {
  readonly ring: { push(site: ForkSite, input: unknown): ReturnType<Fork> };
  /** Called at a scope's first fork. Returns the order that all of its children will be above. */
  begin(scope: Scope): number;
  /** Drops a scope's unfinished children. With a `reason`, whoever awaits them is told. */
  dropAll(scope: Scope, reason: Error | undefined): void;
  offerIfAsked(): void;
}

export interface ScopeServices
  extends Pick<Parts, 'workerId' | 'memory' | 'claimant' | 'offers' | 'port' | 'tasks' | 'hostCalls' | 'generators'> {
  readonly forks: ForkScheduler;
}

/** The fields that only a scope with children or a signal needs, kept apart so that a plain attempt is small. */
class Extras {
  /** The first scope of this tree on this thread: the item's own, or that of a stolen child. */
  origin: Scope;
  /** The offer under which the origin was stolen, if it was. */
  ticket = NO_OFFER;
  /** A stolen child's ancestor on this thread, which cannot pass an abort down while the child holds the thread. */
  ancestor: Scope | undefined = undefined;
  /** How many async or stolen children lie between this scope and the item. */
  depth = 0;
  /** Frames up to this order were forked before this scope's first. */
  mark = 0;
  children: Set<Scope> | undefined = undefined;
  controller: AbortController | undefined = undefined;
  reason: Error | undefined = undefined;
  host: HostFunctions | undefined = undefined;
  hostSync: HostFunctions | undefined = undefined;

  constructor(origin: Scope) {
    this.origin = origin;
  }
}

export class Scope implements ContextSource {
  /** What the task gets as `ctx`. The task may change it, so the protocol never reads it. */
  context: TaskContext;
  readonly attempt: number;
  itemId: number;
  readonly hint: number;
  readonly cell: number;
  readonly format: number;
  stolen = false;
  ended = false;
  private readonly services: ScopeServices;
  /** The site of the latest fork, which spares the next its look-up. */
  private forkSite: ForkSite | undefined = undefined;
  private forker: Fork | undefined = undefined;
  private rare: Extras | undefined = undefined;

  constructor(services: ScopeServices, hint: number, cell: number, format: number, itemId: number, attempt: number) {
    this.attempt = attempt;
    this.itemId = itemId;
    this.services = services;
    this.hint = hint;
    this.cell = cell;
    this.format = format;
    this.context = new TaskContext(this, attempt, itemId, services.workerId, undefined);
  }

  get extras(): Extras {
    this.rare ??= new Extras(this);
    return this.rare;
  }

  get aborted(): boolean {
    const { rare } = this;
    if (rare?.reason !== undefined) return true;
    // Once the attempt has ended, its lease cell or its offer may belong to other work.
    if (this.ended || rare?.origin.ended) return false;
    if (rare !== undefined && rare.ticket !== NO_OFFER) {
      return this.services.offers.phaseOf(rare.ticket) >= ABANDONED || rare.origin.extras.ancestor?.aborted === true;
    }
    return (this.hint & WATCHED) !== 0 && this.services.claimant.cells.isSignalled(this.cell);
  }

  get signal(): AbortSignal {
    const { extras } = this;
    extras.controller ??= new AbortController();
    if (this.aborted) extras.controller.abort(this.abortReason());
    return extras.controller.signal;
  }

  get fork(): Fork {
    this.forker ??= this.newForker();
    return this.forker;
  }

  get host(): HostFunctions {
    this.extras.host ??= this.services.hostCalls.functionsFor(this, false);
    return this.extras.host;
  }

  get hostSync(): HostFunctions {
    this.extras.hostSync ??= this.services.hostCalls.functionsFor(this, true);
    return this.extras.hostSync;
  }

  abortReason(): Error {
    return this.rare?.reason ?? abortError();
  }

  /**
   * Returns the `ctx` for the next call of a batch. A new one for each call would make a `map` of short tasks a quarter
   * slower, so it is replaced only if the last call froze it or changed what it says of the item.
   */
  nextContext(captured: unknown): TaskContext {
    const { context } = this;
    try {
      context.itemId = this.itemId;
      if (context.context === captured && context.attempt === this.attempt && context.key === undefined) return context;
    } catch {
      // The context is frozen.
    }
    return this.replaceContext(captured);
  }

  /** Makes the scope of an async child that runs on this thread. */
  newChild(): Scope {
    const child = new Scope(this.services, this.hint, this.cell, this.format, this.itemId, this.attempt);
    const { extras } = this;
    child.context.key = this.context.key;
    child.context.context = this.context.context;
    child.extras.origin = extras.origin;
    child.extras.ticket = extras.ticket;
    child.extras.depth = extras.depth + 1;
    extras.children ??= new Set();
    extras.children.add(child);
    return child;
  }

  /** Signals the task and, at any depth, its children. */
  abort(reason: Error): void {
    const pending: Scope[] = [this];
    for (let scope = pending.pop(); scope !== undefined; scope = pending.pop()) {
      const { extras } = scope;
      if (extras.reason !== undefined) continue;
      extras.reason = reason;
      for (const child of extras.children ?? []) pending.push(child);
      if (scope.hasForked()) this.services.forks.dropAll(scope, reason);
      extras.controller?.abort(reason);
      if (extras.host !== undefined) this.services.hostCalls.abort(scope);
      this.services.generators.abort(scope);
    }
  }

  hasExtras(): boolean {
    return this.rare !== undefined;
  }

  /** Called between two calls of a batch, so that the next gets neither the children nor the abort listeners of the last. */
  renew(): void {
    this.dropChildren();
    this.extras.controller = undefined;
  }

  hasForked(): boolean {
    return this.forkSite !== undefined;
  }

  /** Drops the children that the task did not join, once it has returned. */
  dropChildren(): void {
    if (!this.hasForked()) return;
    this.forkSite = undefined;
    this.services.forks.dropAll(this, undefined);
    const { children } = this.extras;
    if (children?.size) for (const child of children) child.abort(abortError());
  }

  heartbeat(): void {
    const { cells } = this.services.claimant;
    const { origin, ticket } = this.extras;
    if (origin.ended) return;
    if ((this.hint & WATCHED) !== 0) {
      const time = now();
      if (ticket === NO_OFFER) cells.heartbeat(this.cell, time);
      else if (this.isInItsSlot()) cells.heartbeatAsThief(slotOfHint(this.hint), time);
    }
    this.services.forks.offerIfAsked();
  }

  progress(value: unknown): void {
    if ((this.format & PROGRESS) === 0 || this.ended) return;
    try {
      this.postProgress(value);
    } catch (error) {
      if ((this.format & LENIENT_PROGRESS) === 0) throw error;
      this.postProgress(new SkuaError('SKUA_UNCLONEABLE', describeError(error)));
    }
  }

  private postProgress(value: unknown): void {
    const encoder = new Encoder(undefined, 'progress');
    encoder.encode(value);
    try {
      this.services.port.post({ type: 'progress', itemId: this.itemId, attempt: this.attempt, payload: pack(encoder) });
    } catch (cause) {
      throw refusedByPort('progress value', cause);
    }
  }

  private replaceContext(captured: unknown): TaskContext {
    this.context = new TaskContext(this, this.attempt, this.itemId, this.services.workerId, captured);
    return this.context;
  }

  private newForker(): Fork {
    const { ring } = this.services.forks;
    return (name, input) => {
      const known = this.forkSite;
      return ring.push(known !== undefined && known.task.name === name ? known : this.lookUp(name), input);
    };
  }

  private lookUp(name: string): ForkSite {
    const task = this.services.tasks.byName(name);
    if (task.missing) task.run(undefined, undefined);
    if (!this.hasForked()) this.extras.mark = this.services.forks.begin(this);
    const site = { owner: this.services.forks.ring, scope: this, task };
    // After the scope has ended, each fork must take this slow path, so that its child is dropped.
    if (!this.ended) this.forkSite = site;
    return site;
  }

  /** A stolen child can outlive its root, whose slot then goes to another item. */
  private isInItsSlot(): boolean {
    const { memory } = this.services;
    return memory.floats[(slotBase(memory, slotOfHint(this.hint)) + SLOT_ID) >> 1] === this.itemId;
  }
}

/** The thief's side of work stealing: takes children that other workers offer, runs them, and sends back outcomes. */
import { abortError } from '../../api/errors.js';
import { isThenable } from '../../api/thenable.js';
import { unmarked } from '../../api/transfer.js';
import { encodeFailure } from '../../codec/index.js';
import { NO_OFFER } from '../../protocol/fork/offers.js';
import { FINAL, THROWN, WAS_ASYNC } from '../../protocol/memory/format.js';
import type { Parts } from '../parts.js';
import type { Scope } from '../scope.js';
import type { ForkGuard } from './guard.js';
import type { OfferedChildren } from './offered-children.js';
import { inputKey, outcomeKey, Payloads } from './payloads.js';

type Needs = Pick<
  Parts,
  | 'memory'
  | 'bytes'
  | 'area'
  | 'claimant'
  | 'offers'
  | 'gauges'
  | 'port'
  | 'handles'
  | 'errorClasses'
  | 'tasks'
  | 'loop'
>;

export type NewScope = (hint: number, format: number, itemId: number, attempt: number) => Scope;

/** What `OfferedChildren.offer` encodes. */
type Child = [
  input: unknown,
  task: string,
  hint: number,
  itemId: number,
  attempt: number,
  format: number,
  depth: number,
  key: string | undefined,
  captured: unknown,
];
const CHILD_PARTS = 9;

export class StolenChildren {
  private readonly offered: OfferedChildren;
  private readonly guard: ForkGuard;
  private readonly newScope: NewScope;
  private readonly parts: Needs;
  private readonly payloads: Payloads;
  /** The stolen children that returned a promise, and have not settled. */
  private readonly pending = new Set<Scope>();
  private justStolen = NO_OFFER;

  constructor(parts: Needs, offered: OfferedChildren, guard: ForkGuard, newScope: NewScope) {
    this.parts = parts;
    this.offered = offered;
    this.guard = guard;
    this.newScope = newScope;
    this.payloads = new Payloads(parts);
  }

  get size(): number {
    return this.pending.size;
  }

  canSteal(busy: boolean): boolean {
    return this.find(busy) !== NO_OFFER;
  }

  /** Steals a child for the worker's loop. If this returns true, the caller must call `runStolen`. */
  steal(busy: boolean): boolean {
    return this.take(this.find(busy));
  }

  canStealDescendantOf(ancestor: number): boolean {
    return this.findDescendantOf(ancestor) !== NO_OFFER;
  }

  /** Steals for a synchronous join, which must not be held up by work that its own child does not wait for. */
  stealDescendantOf(ancestor: number): boolean {
    return this.take(this.findDescendantOf(ancestor));
  }

  runStolen(): void {
    const ticket = this.justStolen;
    const child = this.payloads.read(ticket, inputKey(ticket), CHILD_PARTS) as Child | undefined;
    if (child === undefined) {
      this.release(ticket, FINAL);
      return;
    }
    const [input, name, hint, itemId, attempt, format, depth, key, captured] = child;
    const scope = this.newScope(hint, format, itemId, attempt);
    scope.context.key = key;
    scope.context.context = captured;
    scope.extras.ticket = ticket;
    scope.extras.depth = depth + 1;
    scope.extras.ancestor = this.offered.ancestorOf(ticket);
    const { run } = this.parts.tasks.byName(name);
    let outcome: unknown;
    let flags = 0;
    try {
      outcome = run(input, scope.context);
    } catch (error) {
      outcome = error;
      flags = THROWN;
    }
    if (flags === 0 && isThenable(outcome)) this.finishLater(scope, outcome);
    else this.finish(scope, outcome, flags);
  }

  hasNews(): boolean {
    for (const scope of this.pending) if (this.isNewlyOrphaned(scope)) return true;
    return false;
  }

  signalOrphans(): void {
    for (const scope of this.pending) if (this.isNewlyOrphaned(scope)) scope.abort(abortError());
  }

  private isNewlyOrphaned(scope: Scope): boolean {
    return scope.extras.reason === undefined && scope.aborted;
  }

  /** A worker holds one tree at a time, so that a child that kills it is never blamed on a stranger. */
  private find(busy: boolean): number {
    const { offers, area } = this.parts;
    if (!offers.anyListed()) return NO_OFFER;
    const free = !busy && this.pending.size === 0;
    return offers.find(area, (ticket) => free || this.holdsTree(offers.rootOf(ticket)));
  }

  private holdsTree(rootId: number): boolean {
    for (const scope of this.pending) if ((scope.itemId | 0) === rootId) return true;
    return this.offered.hasChildOf(rootId);
  }

  private findDescendantOf(ancestor: number): number {
    const { offers, area } = this.parts;
    return offers.find(area, (ticket) => offers.descendsFrom(ticket, ancestor));
  }

  private take(ticket: number): boolean {
    const { offers, area, gauges, loop } = this.parts;
    if (ticket === NO_OFFER || !offers.steal(ticket, area)) return false;
    this.justStolen = ticket;
    gauges.countSteal();
    loop.stopSearching();
    return true;
  }

  private finishLater(scope: Scope, promise: PromiseLike<unknown>): void {
    const finish = (outcome: unknown, flags: number): void => {
      this.pending.delete(scope);
      this.finish(scope, outcome, flags | WAS_ASYNC);
      this.parts.loop.resume();
    };
    this.pending.add(scope);
    this.parts.offers.markAsync(scope.extras.ticket, this.parts.area);
    Promise.resolve(promise).then(
      (result) => finish(result, 0),
      (error) => finish(error, THROWN),
    );
  }

  private finish(scope: Scope, outcome: unknown, flags: number): void {
    // A broken worker is about to exit, which returns the child to its owner.
    if (this.guard.broken !== undefined) return;
    const { ticket } = scope.extras;
    scope.dropChildren();
    // What an aborted child gives may be only its giving up, which its owner must not take for its outcome.
    const unwanted = scope.aborted;
    scope.ended = true;
    this.release(ticket, flags | (unwanted ? FINAL : this.write(ticket, outcome, flags)));
  }

  private write(ticket: number, outcome: unknown, flags: number): number {
    const encoder = this.payloads.encoder();
    try {
      if ((flags & THROWN) === 0) encoder.encode(unmarked(outcome));
      else encodeFailure(encoder, outcome);
      return this.payloads.write(ticket, outcomeKey(ticket), encoder);
    } catch {
      return FINAL;
    }
  }

  private release(ticket: number, format: number): void {
    if (!this.parts.offers.finish(ticket, format)) this.parts.claimant.doomed = true;
  }
}

import { abortError } from '../../api/errors.js';
import { unmarked } from '../../api/transfer.js';
import { encodeFailure } from '../../codec/index.js';
import { NO_OFFER } from '../../protocol/fork/offers.js';
import { FINAL, THROWN, WAS_ASYNC } from '../../protocol/memory/format.js';
import { Context } from '../context.js';
import type { Host } from '../host.js';
import { isThenable } from '../tasks.js';
import type { Forks } from './forks.js';
import { inputKey, outcomeKey, Payloads } from './payloads.js';

/** What `Stock.offer` encodes. */
type Child = [
  input: unknown,
  task: string,
  hint: number,
  itemId: number,
  attempt: number,
  format: number,
  depth: number,
  key: string | undefined,
  context: unknown,
];
const CHILD_PARTS = 9;

/** The thief's side of work stealing: other workers' children that run here. */
export class Guests {
  private readonly forks: Forks;
  private readonly host: Host;
  private readonly payloads: Payloads;
  /** The guests that returned a promise. */
  private readonly pending = new Set<Context>();
  private stolen = NO_OFFER;

  constructor(forks: Forks) {
    this.forks = forks;
    this.host = forks.host;
    this.payloads = new Payloads(forks.host);
  }

  get size(): number {
    return this.pending.size;
  }

  canSteal(busy: boolean): boolean {
    return this.find(busy) !== NO_OFFER;
  }

  /** From the worker's loop. If true, call `runStolen`. */
  steal(busy: boolean): boolean {
    return this.take(this.find(busy));
  }

  canStealDescendantOf(ancestor: number): boolean {
    return this.findDescendantOf(ancestor) !== NO_OFFER;
  }

  /** From a synchronous join, which must not be buried under work that its own child does not wait for. */
  stealDescendantOf(ancestor: number): boolean {
    return this.take(this.findDescendantOf(ancestor));
  }

  runStolen(): void {
    const ticket = this.stolen;
    const child = this.payloads.read(ticket, inputKey(ticket), CHILD_PARTS) as Child | undefined;
    if (child === undefined) {
      this.release(ticket, FINAL);
      return;
    }
    const [input, name, hint, itemId, attempt, format, depth, key, callerContext] = child;
    const context = new Context(this.forks, hint, 0, format, itemId, attempt);
    context.key = key;
    context.context = callerContext;
    context.extras.ticket = ticket;
    context.extras.depth = depth + 1;
    context.extras.ancestor = this.forks.stock.ancestorOf(ticket);
    const { run } = this.host.tasks.byName(name);
    let outcome: unknown;
    let flags = 0;
    try {
      outcome = run(input, context);
    } catch (error) {
      outcome = error;
      flags = THROWN;
    }
    if (flags === 0 && isThenable(outcome)) this.finishLater(context, outcome);
    else this.finish(context, outcome, flags);
  }

  hasNews(): boolean {
    for (const context of this.pending) if (this.isNewlyOrphaned(context)) return true;
    return false;
  }

  signalOrphans(): void {
    for (const context of this.pending) if (this.isNewlyOrphaned(context)) context.abort(abortError());
  }

  private isNewlyOrphaned(context: Context): boolean {
    return context.extras.reason === undefined && context.aborted;
  }

  /** A worker holds one tree at a time, so that a child that kills it is never blamed on a stranger. */
  private find(busy: boolean): number {
    const { offers, boot } = this.host;
    if (!offers.anyListed()) return NO_OFFER;
    const free = !busy && this.pending.size === 0;
    return offers.find(boot.area, (ticket) => free || this.holdsTree(offers.rootOf(ticket)));
  }

  private holdsTree(rootId: number): boolean {
    for (const context of this.pending) if ((context.itemId | 0) === rootId) return true;
    return this.forks.stock.hasChildOf(rootId);
  }

  private findDescendantOf(ancestor: number): number {
    const { offers, boot } = this.host;
    return offers.find(boot.area, (ticket) => offers.descendsFrom(ticket, ancestor));
  }

  private take(ticket: number): boolean {
    const { offers, boot, gauges, loop } = this.host;
    if (ticket === NO_OFFER || !offers.steal(ticket, boot.area)) return false;
    this.stolen = ticket;
    gauges.countSteal();
    loop.stopSearching();
    return true;
  }

  private finishLater(context: Context, promise: PromiseLike<unknown>): void {
    const finish = (outcome: unknown, flags: number): void => {
      this.pending.delete(context);
      this.finish(context, outcome, flags | WAS_ASYNC);
      this.host.loop.resume();
    };
    this.pending.add(context);
    this.host.offers.markAsync(context.extras.ticket, this.host.boot.area);
    Promise.resolve(promise).then(
      (result) => finish(result, 0),
      (error) => finish(error, THROWN),
    );
  }

  private finish(context: Context, outcome: unknown, flags: number): void {
    // A broken worker is about to exit, which returns the child to its owner.
    if (this.forks.broken !== undefined) return;
    const { ticket } = context.extras;
    context.dropChildren();
    // What an aborted child gives may be only its giving up, which its owner must not take for its outcome.
    const unwanted = context.aborted;
    context.ended = true;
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
    if (!this.host.offers.finish(ticket, format)) this.host.claimant.doomed = true;
  }
}

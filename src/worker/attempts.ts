/** Takes each item that a worker has claimed from its slot, through its task, to its ack. */
import { abortError, SkuaError } from '../api/errors.js';
import { isThenable } from '../api/thenable.js';
import { Decoder, Region, ShapeReader } from '../codec/index.js';
import type { SignalReason, ToWorker } from '../codec/port-messages.js';
import { releaseBuffer } from '../codec/port-payload.js';
import { now } from '../platform/clock.js';
import { argumentsOf } from '../protocol/memory/arguments.js';
import {
  ARGUMENTS,
  BY_PORT,
  BYTES,
  CHUNK,
  ENVELOPE,
  FETCH,
  FINAL,
  ITERATE,
  KIND_MASK,
  readInline,
  SPAN,
  TIMED,
} from '../protocol/memory/format.js';
import { SLOT_ATTEMPT, SLOT_FORMAT, SLOT_ID, SLOT_TASK, SLOT_VALUE } from '../protocol/memory/layout.js';
import { slotBase, slotOfHint, timesOf, WATCHED } from '../protocol/memory/slot.js';
import { Batches } from './batches.js';
import type { ForkGuard } from './fork/guard.js';
import { isRefusal } from './generators.js';
import type { Parts } from './parts.js';
import { Replies } from './replies.js';
import { Scope, type ScopeServices } from './scope.js';
import type { ItemTask } from './tasks.js';

type Needs = Pick<
  Parts,
  | 'memory'
  | 'bytes'
  | 'inputShapes'
  | 'resultShapes'
  | 'claimant'
  | 'doorbell'
  | 'gauges'
  | 'port'
  | 'handles'
  | 'errorClasses'
  | 'generators'
  | 'tasks'
  | 'unpooledBuffers'
  | 'loop'
>;

function errorFor(reason: SignalReason): Error {
  if (reason === 'abort') return abortError();
  if (reason === 'deadline') return new SkuaError('SKUA_DEADLINE', 'The call has passed its deadlineMs');
  if (reason === 'timeout') return new SkuaError('SKUA_TIMEOUT', 'The attempt has passed its timeoutMs');
  return new SkuaError('SKUA_LEASE_EXPIRED', 'The attempt has lost its lease');
}

export class Attempts {
  /** The attempts that were still running when `start` returned, by slot. */
  readonly inFlight = new Map<number, Scope>();
  /** How many of those wait for their input to come by port. */
  fetching = 0;
  /** The inputs that arrived before their item was claimed, by item id. */
  private readonly early = new Map<number, ToWorker>();
  private readonly parts: Needs;
  private readonly services: ScopeServices;
  private readonly guard: Pick<ForkGuard, 'broken'>;
  private readonly replies: Replies;
  private readonly batches: Batches;
  private readonly decoder: Decoder;

  /** `onAck` is told which lease cell has become free. */
  constructor(parts: Needs, services: ScopeServices, guard: Pick<ForkGuard, 'broken'>, onAck: (cell: number) => void) {
    const shapes = new ShapeReader(parts.inputShapes);
    this.parts = parts;
    this.services = services;
    this.guard = guard;
    this.replies = new Replies(parts, (scope) => {
      if (this.inFlight.size > 0) this.inFlight.delete(slotOfHint(scope.hint));
      onAck(scope.cell);
    });
    this.batches = new Batches(parts, this.replies, shapes, guard);
    this.decoder = new Decoder(shapes, parts.handles.resolve);
    this.decoder.unpooled = parts.unpooledBuffers;
  }

  /** Starts the attempt that `hint` names, and returns true if it is still in flight. */
  start(hint: number, cell: number): boolean {
    const { memory, claimant, bytes, doorbell } = this.parts;
    const { words } = memory;
    const slot = slotOfHint(hint);
    const base = slotBase(memory, slot);
    const format = words[base + SLOT_FORMAT];
    const itemId = memory.floats[(base + SLOT_ID) >> 1];
    const scope = new Scope(this.services, hint, cell, format, itemId, words[base + SLOT_ATTEMPT]);
    if (claimant.claimWasStolen) {
      scope.stolen = true;
      this.parts.gauges.countSteal();
    }
    if ((format & KIND_MASK) === BY_PORT) {
      this.fetching++;
      claimant.outbox.push(slot, FETCH, undefined);
      doorbell.ringUrgently();
    } else {
      this.run(scope, base, bytes, words[base + SLOT_VALUE], undefined);
    }
    if (scope.ended) return false;
    this.inFlight.set(slot, scope);
    const input = this.early.get(itemId);
    if (input !== undefined && this.early.delete(itemId)) this.receive(input);
    return !scope.ended;
  }

  receive(message: ToWorker): void {
    if (message.type === 'collected') return;
    const scope = this.inFlight.get(message.slot);
    if (message.type === 'signal') {
      if (scope?.aborted) scope.abort(errorFor(message.reason));
      return;
    }
    if (scope?.itemId !== message.id) {
      if (message.payload === undefined) this.early.delete(message.id);
      else this.early.set(message.id, message);
      return;
    }
    this.fetching--;
    const { memory, claimant, loop } = this.parts;
    const { payload, slot } = message;
    if (payload === undefined || scope.aborted) {
      this.replies.succeed(scope, undefined);
      return;
    }
    if ((scope.hint & WATCHED) !== 0) claimant.cells.heartbeat(scope.cell, now());
    loop.stopSearching();
    this.run(scope, slotBase(memory, slot), new Region(payload.bytes), 0, payload.externals);
  }

  /** Ends every attempt that has forked, for a worker that can no longer see their children through. */
  failTrees(error: unknown): void {
    for (const scope of this.inFlight.values()) if (scope.hasForked()) this.replies.fail(scope, error, FINAL);
  }

  /** Forgets every attempt in flight, so that none of them is acked when its task returns. */
  abandonAll(): void {
    for (const scope of this.inFlight.values()) scope.ended = true;
    this.inFlight.clear();
  }

  private run(scope: Scope, base: number, region: Region, offset: number, externals: unknown[] | undefined): void {
    const { memory, tasks } = this.parts;
    const { format } = scope;
    const task = tasks.byNumber(memory.words[base + SLOT_TASK]);
    if ((format & TIMED) !== 0) memory.floats[timesOf(memory, slotOfHint(scope.hint))] = now();
    if ((format & (CHUNK | SPAN)) !== 0) {
      this.batches.start(scope, task, region, offset, externals);
      return;
    }
    const { run } = task;
    const kind = format & KIND_MASK;
    let result: unknown;
    try {
      const input =
        kind < BYTES ? readInline(memory, base + SLOT_VALUE, kind) : this.read(scope, region, offset, externals);
      if ((format & (ARGUMENTS | ITERATE)) === 0) result = run(input, scope.context);
      else if ((format & ITERATE) !== 0) result = this.iterate(scope, task, input);
      else result = task.call(argumentsOf(input, format), scope.context);
      if (isThenable(result)) {
        this.finishLater(scope, result);
        return;
      }
    } catch (error) {
      this.fail(scope, error, task.missing ? FINAL : 0);
      return;
    }
    this.succeed(scope, result);
  }

  private iterate(scope: Scope, task: ItemTask, input: unknown): unknown {
    return task.through((returned) => this.parts.generators.drive(scope, task.name, returned))(input, scope.context);
  }

  private read(scope: Scope, region: Region, offset: number, externals: unknown[] | undefined): unknown {
    const { decoder } = this;
    this.parts.handles.attempt = scope;
    decoder.open(region, offset, externals);
    const input = decoder.next();
    if ((scope.format & ENVELOPE) !== 0) {
      scope.context.key = decoder.next() as string | undefined;
      scope.context.context = decoder.next();
    }
    if (region !== this.parts.bytes) releaseBuffer(decoder);
    return input;
  }

  private finishLater(scope: Scope, promise: PromiseLike<unknown>): void {
    const { loop } = this.parts;
    Promise.resolve(promise).then(
      (result) => {
        if (!scope.ended) this.succeed(scope, result);
        loop.resume();
      },
      (error) => {
        if (!scope.ended) this.fail(scope, error, isRefusal(error) ? FINAL : 0);
        loop.resume();
      },
    );
  }

  private succeed(scope: Scope, result: unknown): void {
    if (!this.endTree(scope)) this.replies.succeed(scope, result);
  }

  private fail(scope: Scope, error: unknown, flags: number): void {
    if (!this.endTree(scope)) this.replies.fail(scope, error, flags);
  }

  /**
   * Drops the children that the task did not join. If forking has broken down, this fails the attempt instead and
   * returns true, even if the task caught the error.
   */
  private endTree(scope: Scope): boolean {
    if (!scope.hasForked()) return false;
    const { broken } = this.guard;
    if (broken === undefined) scope.dropChildren();
    else this.replies.fail(scope, broken.error, FINAL);
    return broken !== undefined;
  }
}

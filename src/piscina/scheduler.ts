/**
 * Takes each call to a thread and back. A call that finds a thread with room is given to it, as in piscina. The others
 * wait in skua's shared queue, where the threads help themselves: that is where the speed comes from. Only a pool whose
 * options decide who runs next, or beside what, keeps them on the main thread, in a `WaitingRoom`.
 */
import type { EventEmitterAsyncResource } from 'node:events';
import { queueMicrotask } from '../platform/clock.js';
import { type AttemptReport, LinkedList, type Outcome, type WorkerExit } from '../pool/extension.js';
import { Call, type Member, type Request } from './call.js';
import { AbortError, asCloneError, queueFull, terminated } from './errors.js';
import { Members } from './members.js';
import { MessageOrder } from './message-order.js';
import { Times, type Timings } from './timings.js';
import type { FilledOptions } from './types.js';
import { leastBusy, WaitingRoom } from './waiting.js';

/** Where skua has a dead letter, piscina rejects with what ended the thread. */
function resultOf(outcome: Outcome): unknown {
  if (outcome.kind === 'returned') return outcome.value;
  return outcome.kind === 'lost' ? outcome.failure.cause : asCloneError(outcome.error);
}

export class Scheduler {
  readonly members: Members;
  readonly timings: Timings | undefined;
  completed = 0;
  needsDrain = false;
  /** While the pool closes or is destroyed, it refuses calls and replaces no thread that it can do without. */
  stopping = 0;
  private readonly events: EventEmitterAsyncResource;
  private readonly options: FilledOptions;
  private readonly room: WaitingRoom | undefined;
  private readonly order = new MessageOrder();
  /** The unsettled calls that went to the shared queue. */
  private readonly shared = new LinkedList<Call>();
  private sharedCount = 0;
  /** How many unsettled calls were given to a member. */
  private placed = 0;
  private reviewDue = false;
  private roomFreed = false;
  private emptyWaiters: (() => void)[] = [];

  constructor(events: EventEmitterAsyncResource, options: FilledOptions, hasCustomQueue: boolean) {
    const { recordTiming, workerHistogram, loadBalancer } = options;
    this.events = events;
    this.options = options;
    this.timings = recordTiming ? { wait: new Times(), run: new Times() } : undefined;
    const members = new Members(options, this.order.posted, {
      announce: (event, detail) => events.emit(event, detail),
      changed: () => this.reviewSoon(true),
      died: (member, exit) => this.died(member, exit),
      startFailed: (error) => this.startFailed(error),
      needsThread: () => this.needsThread(),
      hasIdleThread: () => this.idleThreads() > 0,
      attempted: recordTiming || workerHistogram ? (report) => this.record(report) : undefined,
    });
    const { concurrency } = members.sizes;
    this.members = members;
    this.room = hasCustomQueue || loadBalancer || concurrency > 1 ? new WaitingRoom(options, concurrency) : undefined;
    members.open();
  }

  idleThreads(): number {
    const { ready } = this.members;
    if (this.room === undefined) return Math.max(0, ready.length - this.placed - this.sharedCount);
    return ready.filter((member) => member.calls.size === 0).length;
  }

  /** Calls for which a loading thread has room do not count. */
  queueSize(): number {
    return Math.max(0, this.waiting() - this.loadingRoom());
  }

  run(request: Request): Promise<unknown> {
    const { signal } = request;
    if (this.stopping > 0) throw new AbortError('queue is being terminated');
    if (signal && 'aborted' in signal && signal.aborted) throw new AbortError(signal.reason);
    const call = new Call(request, this.events.asyncId);
    this.reviewSoon(false);
    try {
      if (signal) call.listen(signal, () => this.abort(call, new AbortError((signal as AbortSignal).reason)));
      this.admit(call);
    } catch (refusal) {
      call.settle(true, refusal);
    }
    return call.promise;
  }

  /** Rejects the calls that no thread has room for. */
  rejectWaiting(error: () => unknown): void {
    for (const call of this.room?.takeAll() ?? []) this.finish(call, true, error());
    for (const call of this.shared.toArray().reverse().slice(0, this.waiting())) {
      this.members.runtime.extension.withdraw(call.item as object, error());
    }
  }

  /** Resolves when no call is unsettled. */
  emptied(): Promise<void> {
    this.reviewSoon(false);
    return new Promise((resolve) => this.emptyWaiters.push(resolve));
  }

  async destroy(): Promise<void> {
    this.stopping++;
    this.order.flush();
    const given = this.members.all.flatMap((member) => [...member.calls]);
    for (const call of [...(this.room?.takeAll() ?? []), ...this.shared.toArray(), ...given])
      this.finish(call, true, terminated());
    await this.members.destroy();
    this.stopping--;
  }

  /** The calls that no ready thread has room for. */
  private waiting(): number {
    if (this.room !== undefined) return this.room.size;
    return Math.max(0, this.sharedCount - Math.max(0, this.members.ready.length - this.placed));
  }

  private loadingRoom(): number {
    const { all, ready, sizes } = this.members;
    return (all.length - ready.length) * sizes.concurrency;
  }

  private admit(call: Call): void {
    const { members, room } = this;
    const { maxQueue } = this.options;
    if (room === undefined && this.idleThreads() > 0) {
      // While a shared call is unclaimed, a thread that looks idle may be about to take it.
      const known = this.sharedCount === 0 || members.runtime.extension.queued() === 0;
      this.submit(call, known ? leastBusy(call, members.ready, 1) : undefined);
      return;
    }
    const behindOthers = room === undefined ? this.waiting() > 0 : room.hasLine();
    const member = behindOthers ? undefined : room?.choose(call, members.ready);
    if (member !== undefined) {
      this.submit(call, member);
      return;
    }
    if (!behindOthers) members.add();
    if (this.waiting() >= maxQueue + this.loadingRoom()) throw queueFull(maxQueue);
    if (behindOthers) members.add();
    if (room === undefined) this.submit(call, undefined);
    else room.add(call);
  }

  private submit(call: Call, member: Member | undefined): void {
    // A load balancer may have aborted it.
    if (call.settled) return;
    call.member = member;
    if (member === undefined) {
      this.shared.push(call);
      this.sharedCount++;
    } else {
      member.calls.add(call);
      this.placed++;
    }
    call.item = this.members.runtime.submit(call, (outcome) => this.receive(call, outcome));
  }

  private receive(call: Call, outcome: Outcome): void {
    const failed = outcome.kind !== 'returned';
    const value = resultOf(outcome);
    const mustWait = !call.settled && outcome.kind !== 'refused' && this.order.mustWait();
    if (mustWait) this.order.afterDelivery(() => this.finish(call, failed, value));
    else this.finish(call, failed, value);
  }

  private finish(call: Call, failed: boolean, outcome: unknown): void {
    if (call.settled) return;
    if (call.member !== undefined) {
      call.member.calls.delete(call);
      this.placed--;
    } else if (this.room === undefined) {
      this.shared.remove(call);
      this.sharedCount--;
    }
    this.completed++;
    // Before the caller hears, so that it finds the queue moved on.
    this.reviewSoon(true);
    call.settle(failed, outcome);
  }

  private record({ token, workerId, attempt, startedAt, endedAt }: AttemptReport): void {
    if (attempt === 1) this.timings?.wait.record(startedAt - (token as Call).created);
    this.timings?.run.record(endedAt - startedAt);
    if (this.options.workerHistogram) this.members.find(workerId)?.runTimes?.record(endedAt - startedAt);
  }

  private abort(call: Call, error: AbortError): void {
    const { members, room } = this;
    const { member, item } = call;
    if (call.settled) return;
    if (item === undefined) {
      room?.remove(call);
      this.reviewSoon(true);
      call.settle(true, error);
      return;
    }
    // piscina counts an aborted task as completed only if it had reached a thread.
    const hadThread = member !== undefined || this.waiting() === 0;
    this.finish(call, true, error);
    const interrupted = members.find(members.runtime.extension.interrupt(item, error));
    // Without a shared queue, the thread can have moved on to nothing that the scheduler does not know of.
    const doomed = room === undefined ? interrupted : member;
    if (doomed === undefined) {
      if (!hadThread) this.completed--;
      return;
    }
    members.terminate(doomed);
    this.rejectCallsOf(doomed, terminated());
    members.scale();
  }

  private rejectCallsOf(member: Member, error: unknown): void {
    for (const call of member.calls) {
      this.finish(call, true, error);
      this.members.runtime.extension.interrupt(call.item as object, error);
    }
  }

  private died(member: Member, { cause: error, uncaught, hadWork }: WorkerExit): void {
    const { members } = this;
    this.order.flush();
    let told = hadWork || member.calls.size > 0;
    if (!this.handOver(member)) this.rejectCallsOf(member, error);
    if (members.loadFails && !members.all.some((other) => other.loaded)) {
      // The waiting calls get the error of the last thread to fail.
      told ||= this.waiting() > 0;
      if (members.all.length === 0) this.rejectWaiting(() => error);
    }
    if (uncaught && !told) queueMicrotask(() => this.events.emit('error', error));
  }

  /** Calls with attempts left wait in the dead thread's own lane, so its successor takes the same place, and them. */
  private handOver(dead: Member): boolean {
    const { members } = this;
    if (this.options.maxAttempts === 1 || !dead.loaded || dead.calls.size === 0) return false;
    try {
      if (!members.add(dead.workerId)) return false;
    } catch (error) {
      this.startFailed(error);
      return false;
    }
    const successor = members.find(dead.workerId) as Member;
    for (const call of dead.calls) {
      call.member = successor;
      successor.calls.add(call);
    }
    dead.calls.clear();
    return true;
  }

  private needsThread(): boolean {
    const { all, loadFails, sizes } = this.members;
    if (loadFails && all.length > 0) return false;
    return (this.stopping === 0 && !loadFails && all.length < sizes.minThreads) || this.queueSize() > 0;
  }

  private startFailed(error: unknown): void {
    this.members.loadFails = true;
    if (this.members.all.length === 0) this.rejectWaiting(() => error);
  }

  private dispatch(room: WaitingRoom): void {
    while (room.size > 0 && room.mayFindRoom(this.members.ready) && this.members.ready.length > 0) {
      const call = room.next();
      if (call === undefined) return;
      try {
        const member = room.choose(call, this.members.ready);
        if (member === undefined) {
          room.putBack(call);
          return;
        }
        this.submit(call, member);
      } catch (error) {
        this.finish(call, true, error);
      }
    }
  }

  /** Users' queues, balancers and listeners run in a microtask, never inside the pool, and once for a batch of calls. */
  private reviewSoon(roomFreed: boolean): void {
    this.roomFreed ||= roomFreed;
    if (this.reviewDue) return;
    this.reviewDue = true;
    queueMicrotask(this.review);
  }

  private readonly review = (): void => {
    const { room, roomFreed } = this;
    const { ready, sizes } = this.members;
    this.reviewDue = false;
    this.roomFreed = false;
    if (roomFreed) {
      if (room !== undefined) this.dispatch(room);
      this.members.scale();
    }
    const given = this.placed + this.sharedCount;
    if (this.emptyWaiters.length > 0 && given + this.waiting() === 0) {
      for (const resolve of this.emptyWaiters.splice(0)) resolve();
    }
    const full = ready.length === sizes.maxThreads && given >= sizes.maxThreads * sizes.concurrency;
    if (!full && !this.needsDrain) return;
    this.needsDrain = full;
    this.events.emit(full ? 'needsDrain' : 'drain');
  };
}

/** Keeps calls on the main thread, for a pool whose options decide which call runs next, or beside what. */
import type { Call, Member } from './call.js';
import { FixedQueue } from './queues.js';
import type { FilledOptions, PiscinaLoadBalancer, TaskQueue } from './types.js';

/** An abortable call shares no thread, since aborting it ends the thread. */
export function leastBusy(call: Call, members: readonly Member[], concurrency: number): Member | undefined {
  let best: Member | undefined;
  let least = call.isAbortable ? 1 : concurrency;
  for (const member of members) {
    const usage = member.currentUsage;
    if (usage === 0) return member;
    if (usage >= least) continue;
    best = member;
    least = usage;
  }
  return best;
}

/** The calls that wait on the main thread, and the choice of a thread for each. */
export class WaitingRoom {
  private readonly queue: TaskQueue;
  /** Abortable calls that were refused. They go first, or they might never find a thread with nothing else on it. */
  private readonly passedOver = new FixedQueue();
  private readonly balancer: PiscinaLoadBalancer | undefined;
  private readonly concurrency: number;
  private readonly keepsPlace: boolean;
  private readonly isPassedOver = new Set<Call>();

  constructor({ taskQueue, loadBalancer, stricterFIFO }: FilledOptions, concurrency: number) {
    this.queue = taskQueue;
    this.balancer = loadBalancer;
    this.concurrency = concurrency;
    this.keepsPlace = stricterFIFO;
  }

  get size(): number {
    return this.queue.size + this.passedOver.size;
  }

  /** Whether a new call must wait its turn without being offered to the threads. */
  hasLine(): boolean {
    return this.queue.size > 0 || (this.balancer === undefined && this.passedOver.size > 0);
  }

  /** False if it is plain, without taking a call from the queue, that no thread would accept it. */
  mayFindRoom(members: readonly Member[]): boolean {
    return this.balancer !== undefined || members.some((member) => member.currentUsage < this.concurrency);
  }

  choose(call: Call, members: readonly Member[]): Member | undefined {
    if (this.balancer === undefined) return leastBusy(call, members, this.concurrency);
    const chosen = this.balancer(call, [...members]);
    return members.find((member) => member === chosen);
  }

  add(call: Call): void {
    this.queue.push(call);
  }

  next(): Call | undefined {
    const call = (this.passedOver.shift() ?? this.queue.shift() ?? undefined) as Call | undefined;
    if (call?.isAbortable) this.isPassedOver.delete(call);
    return call;
  }

  /** For a call from `next` that no thread took. Going to the back lets a load balancer see the calls behind it. */
  putBack(call: Call): void {
    if (call.isAbortable) {
      this.isPassedOver.add(call);
      if (this.keepsPlace || this.balancer === undefined) this.passedOver.unshift(call);
      else this.passedOver.push(call);
    } else if (this.keepsPlace && this.queue.unshift) {
      this.queue.unshift(call);
    } else {
      this.queue.push(call);
    }
  }

  remove(call: Call): void {
    (this.isPassedOver.delete(call) ? this.passedOver : this.queue).remove(call);
  }

  takeAll(): Call[] {
    return Array.from({ length: this.size }, () => this.next()).filter((call) => call !== undefined);
  }
}

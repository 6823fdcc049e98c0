// Chooses the messages that a request for claims gets: the most urgent that no pause, limit or affinity holds back.

import type { Claim, Claimed, ClaimRequest } from '../contract.js';
import type { Claims } from './claims.js';
import type { Limits } from './limits.js';
import { inClaimOrder, type Message, type Queue, type Queues, URGENT_RANK } from './queues.js';
import type { Reads } from './reads.js';
import { COMPLETED, PENDING, WORKFLOW } from './rows.js';
import { HELD_BY_AFFINITY, HELD_BY_LIMIT, READY } from './schema.js';
import { SideQueues, type Wanted } from './side-queues.js';
import type { Transaction } from './transaction.js';

export class Dispatcher {
  readonly #reads: Reads;
  readonly #queues: Queues;
  readonly #sideQueues: SideQueues;
  readonly #limits: Limits;
  readonly #claims: Claims;

  constructor(reads: Reads, queues: Queues, limits: Limits, claims: Claims) {
    this.#reads = reads;
    this.#queues = queues;
    this.#sideQueues = new SideQueues(queues, limits);
    this.#limits = limits;
    this.#claims = claims;
  }

  /** The transaction's counts of runs must have been written. */
  claim(transaction: Transaction, request: ClaimRequest): Claimed {
    const { now } = transaction;
    const ready = this.#readyQueues(request);
    const busy = new Set<string | null | undefined>(request.busyAffinities);
    this.#sideQueues.load();
    const claims: Claim[] = [];
    let bytes = 0;
    // Each round looks at as many messages as are still wanted. Only a limit or an affinity can leave it short.
    for (let again = true; again && claims.length < request.limit && bytes < request.maxBytes; ) {
      const chosen: Message[] = [];
      again = false;
      for (const message of this.#first(transaction, ready, busy, request.limit - claims.length)) {
        if (bytes >= request.maxBytes || (request.urgentOnly && message.rank !== URGENT_RANK)) break;
        const reason = busy.has(message.affinity) ? HELD_BY_AFFINITY : this.#room(message, now) > 0 ? 0 : HELD_BY_LIMIT;
        if (reason) {
          const sideQueue = this.#queues.holdBack(transaction, message, reason);
          if (sideQueue) this.#sideQueues.refill(sideQueue);
          again = true;
          // The side queue that it has left gave no more than it had room for, and its next may be the most urgent.
          if (sideQueue && message.queue.claimed !== READY) break;
          continue;
        }
        if (message.limit) this.#limits.acquire(transaction, message.limit);
        again ||= message.limit !== undefined;
        chosen.push(message);
        bytes += message.bytes;
      }
      claims.push(...this.#claims.take(transaction, chosen));
    }
    if (claims.length >= request.limit) return { claims, now };
    const retryAt = bytes >= request.maxBytes ? now : this.#retryAt(request, ready);
    return { claims, now, retryAt };
  }

  #room({ limit }: Message, now: number): number {
    return limit ? this.#limits.room(limit, now) : Number.POSITIVE_INFINITY;
  }

  #first(transaction: Transaction, ready: readonly Queue[], busy: Wanted['busy'], count: number): Message[] {
    const firstOf = (messages: Message[]) => messages.sort(inClaimOrder).slice(0, count);
    const fresh = firstOf(ready.flatMap((queue) => this.#queues.peek(transaction, queue, count)));
    const wanted = { count, busy, before: fresh[count - 1] };
    const heldBack = ready.flatMap((route) => this.#sideQueues.first(transaction, route, wanted));
    return heldBack.length > 0 ? firstOf([...fresh, ...heldBack]) : fresh;
  }

  #retryAt({ urgentOnly }: ClaimRequest, ready: readonly Queue[]): number | undefined {
    let next = Number.POSITIVE_INFINITY;
    for (const queue of ready) {
      next = Math.min(next, this.#queues.nextDue(queue, urgentOnly === true), this.#sideQueues.nextOpening(queue));
    }
    return Number.isFinite(next) ? next : undefined;
  }

  /** Only names that have unfinished runs get a queue, so that a module of many tasks costs no query for each. */
  #readyQueues({ queue, names, group = '', versions = [] }: ClaimRequest): Queue[] {
    const paused = queue === 'task' ? this.#reads.pausedTasks() : [];
    const queues = new Map<string, Queue>();
    for (const { kind, name, state } of this.#reads.counts()) {
      const mayBeDue =
        queue === 'workflow' ? kind === WORKFLOW && state < COMPLETED : kind !== WORKFLOW && state === PENDING;
      if (!mayBeDue || !names.includes(name) || paused.includes(name)) continue;
      for (const version of [null, ...versions.filter((own) => own.name === name).map((own) => own.version)]) {
        queues.set(`${kind} ${version} ${name}`, { kind, name, group, version, claimed: READY });
      }
    }
    return [...queues.values()];
  }
}

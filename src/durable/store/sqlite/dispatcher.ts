// Chooses the messages that a request for claims gets: the most urgent that no pause, limit or affinity holds back.

import type { Claim, Claimed, ClaimRequest } from '../contract.js';
import type { Claims } from './claims.js';
import type { Limits } from './limits.js';
import { type Message, type Queue, type Queues, URGENT_RANK } from './queues.js';
import type { Reads } from './reads.js';
import { COMPLETED, PENDING, WORKFLOW } from './rows.js';
import { HELD_BY_AFFINITY, HELD_BY_LIMIT, READY } from './schema.js';
import type { Transaction } from './transaction.js';

function inClaimOrder(left: Message, right: Message): number {
  return left.rank - right.rank || left.due - right.due || left.id - right.id;
}

export class Dispatcher {
  readonly #reads: Reads;
  readonly #queues: Queues;
  readonly #limits: Limits;
  readonly #claims: Claims;

  constructor(reads: Reads, queues: Queues, limits: Limits, claims: Claims) {
    this.#reads = reads;
    this.#queues = queues;
    this.#limits = limits;
    this.#claims = claims;
  }

  /** The transaction's counts of runs must have been written. */
  claim(transaction: Transaction, request: ClaimRequest): Claimed {
    const { now } = transaction;
    const ready = this.#readyQueues(request);
    const busy = new Set<string | null | undefined>(request.busyAffinities);
    const sideQueues = () =>
      [...this.#queues.sideQueues()].filter(
        ({ kind, name, group, affinity }) =>
          !busy.has(affinity) && ready.some((own) => own.kind === kind && own.name === name && own.group === group),
      );
    const claims: Claim[] = [];
    let bytes = 0;
    // Each round looks at as many messages as are still wanted. Only a limit or an affinity can leave it short.
    for (let again = true; again && claims.length < request.limit && bytes < request.maxBytes; ) {
      const chosen: Message[] = [];
      again = false;
      for (const message of this.#first(transaction, [...ready, ...sideQueues()], request.limit - claims.length)) {
        if (bytes >= request.maxBytes || (request.urgentOnly && message.rank !== URGENT_RANK)) break;
        const reason = busy.has(message.affinity) ? HELD_BY_AFFINITY : this.#room(message, now) > 0 ? 0 : HELD_BY_LIMIT;
        if (reason) {
          this.#queues.holdBack(transaction, message, reason);
          again = true;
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
    const retryAt = bytes >= request.maxBytes ? now : this.#retryAt(request, ready, sideQueues(), now);
    return { claims, now, retryAt };
  }

  #room({ limit }: Message | Queue, now: number): number {
    return limit ? this.#limits.room(limit, now) : Number.POSITIVE_INFINITY;
  }

  #first(transaction: Transaction, queues: readonly Queue[], count: number): Message[] {
    const messages = queues.flatMap((queue) => {
      const most = Math.min(count, this.#room(queue, transaction.now));
      return most > 0 ? this.#queues.peek(transaction, queue, most) : [];
    });
    return messages.sort(inClaimOrder).slice(0, count);
  }

  #retryAt(
    { urgentOnly }: ClaimRequest,
    ready: readonly Queue[],
    sideQueues: readonly Queue[],
    now: number,
  ): number | undefined {
    let next = Number.POSITIVE_INFINITY;
    for (const queue of ready) next = Math.min(next, this.#queues.nextDue(queue, urgentOnly === true));
    for (const { limit } of sideQueues) {
      // A side queue that is open now has given all that it had for this request.
      const opensAt = limit ? this.#limits.opensAt(limit) : now;
      if (opensAt > now) next = Math.min(next, opensAt);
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

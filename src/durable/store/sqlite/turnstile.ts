// Takes a store's lock, but gives an owner that may have lost only its socket the time to show that it lives.

import type { Socket } from 'node:net';
import { type LockAttempt, type Role, tryLock } from './lock.js';
import { mayHaveOwner } from './ownership.js';

/** How often an app looks after its socket and its files, even when it is idle. */
export const UPKEEP_MS = 1000;
const BENEFIT_OF_DOUBT_MS = 2.5 * UPKEEP_MS;

export class Turnstile {
  readonly #path: string;
  readonly #role: Role;
  readonly #serve: (socket: Socket) => void;
  #doubtingSince: number | undefined;
  #lastTry = 0;

  constructor(path: string, role: Role, serve: (socket: Socket) => void) {
    this.#path = path;
    this.#role = role;
    this.#serve = serve;
  }

  /** Tries once. */
  async enter(): Promise<LockAttempt> {
    const attempt = await tryLock(this.#path, this.#role, this.#serve);
    const now = performance.now();
    if (attempt.app || now - this.#lastTry > BENEFIT_OF_DOUBT_MS) this.#doubtingSince = undefined;
    this.#lastTry = now;
    if (!attempt.lock) return attempt;
    let waits = true;
    try {
      this.#doubtingSince = mayHaveOwner(this.#path, attempt.lock) ? (this.#doubtingSince ?? now) : undefined;
      waits = this.#doubtingSince !== undefined && now - this.#doubtingSince < BENEFIT_OF_DOUBT_MS;
    } finally {
      if (waits) attempt.lock.release();
    }
    return waits ? {} : attempt;
  }
}

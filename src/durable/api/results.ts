/** Keeps the callers of `result` waiting until their runs have finished. */

import { hasCode } from '../../api/errors.js';
import type { Gateway } from '../engine/gateway.js';
import { isFinal, type Run } from '../store/contract.js';
import { closedError, notFound, resultOf } from './status.js';

interface Waiter {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

export class Results {
  readonly #gateway: Gateway;
  readonly #waiters = new Map<string, Waiter[]>();
  readonly #onEmptyChange: (empty: boolean) => void;
  readonly #unwatch: () => void;

  /** `onEmptyChange` is told when the first caller comes and the last goes. */
  constructor(gateway: Gateway, onEmptyChange: (empty: boolean) => void) {
    this.#gateway = gateway;
    this.#onEmptyChange = onEmptyChange;
    this.#unwatch = gateway.store.watch((change) => {
      if (change.type !== 'finished') return;
      for (const id of change.ids ?? this.#waiters.keys()) this.#look(id);
    });
  }

  wait(id: string): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#waiters.size === 0) this.#onEmptyChange(false);
      this.#waiters.set(id, [...(this.#waiters.get(id) ?? []), { resolve, reject }]);
      this.#look(id);
    });
  }

  /** Answers those whose runs finished while the app drained, and rejects the rest. */
  async close(): Promise<void> {
    this.#unwatch();
    await Promise.all([...this.#waiters.keys()].map((id) => this.#look(id)));
    for (const waiters of this.#waiters.values()) for (const { reject } of waiters) reject(closedError());
    this.#waiters.clear();
  }

  /** Only those who were waiting before the read are answered by it: a later caller may have replayed the run. */
  #look(id: string): Promise<void> | undefined {
    const waiters = this.#waiters.get(id);
    if (!waiters) return undefined;
    return this.#gateway.get(id).then(
      (run) => {
        if (!run || isFinal(run.state)) this.#answer(id, waiters, () => resultIfFound(id, run));
      },
      (error) => {
        // The store reports a change when it is back.
        if (hasCode(error, 'SKUA_STORE_UNAVAILABLE')) return;
        this.#answer(id, waiters, () => {
          throw error;
        });
      },
    );
  }

  #answer(id: string, waiters: Waiter[], outcome: () => unknown): void {
    const current = this.#waiters.get(id) ?? [];
    const rest = current === waiters ? [] : current.filter((waiter) => !waiters.includes(waiter));
    if (rest.length > 0) this.#waiters.set(id, rest);
    else if (this.#waiters.delete(id) && this.#waiters.size === 0) this.#onEmptyChange(true);
    for (const { resolve, reject } of waiters) {
      try {
        resolve(outcome());
      } catch (error) {
        reject(error);
      }
    }
  }
}

function resultIfFound(id: string, run: Run | undefined): unknown {
  if (!run) throw notFound(id);
  return resultOf(run);
}

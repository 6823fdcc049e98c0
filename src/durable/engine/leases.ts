/** Renews this process's claims from the main thread, however long a task computes, and finds those that are lost. */
import type { Claim } from '../store/contract.js';
import { BackgroundLoop } from './background-loop.js';
import type { Engine } from './engine.js';

/** Work that holds a claim. */
export interface Holder {
  readonly claim: Claim;
  /** Whether news that its run has finished could only mean a cancellation, and not its own ack. */
  cancellable?: boolean;
  /** The claim no longer holds: its job was cancelled, or its lease ran out. */
  lose?(): void;
}

export class Leases {
  readonly #engine: Engine;
  readonly #holders = new Map<string, Holder>();
  readonly #loop: BackgroundLoop;
  readonly #unwatch: () => void;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#loop = new BackgroundLoop(engine, () => this.#renew());
    this.#unwatch = engine.gateway.store.watch((change) => {
      if (change.type === 'finished' && (change.ids?.some((id) => this.#holders.get(id)?.cancellable) ?? true))
        this.#loop.wake();
    });
  }

  add(holder: Holder): void {
    // To be given a run again is to learn that the earlier claim on it was lost.
    this.#holders.get(holder.claim.id)?.lose?.();
    this.#holders.set(holder.claim.id, holder);
  }

  /** Says whether the holder was still there. */
  delete(holder: Holder): boolean {
    return this.#holders.get(holder.claim.id) === holder && this.#holders.delete(holder.claim.id);
  }

  stop(): Promise<void> {
    this.#unwatch();
    return this.#loop.stop();
  }

  async #renew(): Promise<number | undefined> {
    const { gateway } = this.#engine;
    const holders = [...this.#holders.values()];
    if (holders.length > 0) {
      const fences = holders.map(({ claim: { id, token } }) => ({ id, token }));
      const holds = await gateway.call((store) => store.renew(fences));
      for (const [index, holder] of holders.entries()) if (!holds[index] && this.delete(holder)) holder.lose?.();
    }
    return Number.isFinite(gateway.store.renewEveryMs) ? gateway.store.renewEveryMs : undefined;
  }
}

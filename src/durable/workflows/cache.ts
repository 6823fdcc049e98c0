/** Keeps instances in memory between their turns, so that a step does not cost a replay of all those before it. */
import { clearTimeout, now, setTimeout } from '../../platform/clock.js';
import type { Instance } from './instance.js';

const MAX_INSTANCES = 1000;
const KEEP_MS = 5000;

export class InstanceCache {
  /** The least recently used comes first. */
  readonly #entries = new Map<string, { instance: Instance; usedAt: number }>();
  #sweeper: NodeJS.Timeout | undefined;

  peek(id: string): Instance | undefined {
    return this.#entries.get(id)?.instance;
  }

  /** Removes the instance, which is kept again only once its next decision is stored. */
  take(id: string): Instance | undefined {
    const entry = this.#entries.get(id);
    this.#entries.delete(id);
    return entry?.instance;
  }

  keep(instance: Instance): void {
    this.#entries.set(instance.claim.id, { instance, usedAt: now() });
    this.#sweep();
  }

  clear(): void {
    clearTimeout(this.#sweeper);
    this.#entries.clear();
  }

  #sweep(): void {
    for (const [id, { usedAt }] of this.#entries) {
      if (this.#entries.size <= MAX_INSTANCES && now() - usedAt < KEEP_MS) break;
      this.#entries.delete(id);
    }
    if (this.#entries.size === 0) return;
    this.#sweeper ??= setTimeout(() => {
      this.#sweeper = undefined;
      this.#sweep();
    }, KEEP_MS / 2).unref();
  }
}

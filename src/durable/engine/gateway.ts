/** Makes every call to the store: it batches the frequent ones, and repeats any that could not get through. */

import { hasCode } from '../../api/errors.js';
import { clearTimeout, now, setTimeout } from '../../platform/clock.js';
import type { Ack, Advance, Advanced, Definition, NewRun, Run, Store, StoredEvent } from '../store/contract.js';
import { Batcher } from './batcher.js';

/** How long a call is repeated while the store cannot be reached. Background work then starts over. */
const PATIENCE_MS = 60_000;
const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 2000;
const EVENTS_PER_READ = 1000;

const FAULTS_OF_ONE_ITEM = ['SKUA_STORE_FULL', 'SKUA_STORE_FAILED', 'SKUA_LIMIT_CONFLICT'] as const;
const mayBeOneItem = (error: unknown) => FAULTS_OF_ONE_ITEM.some((code) => hasCode(error, code));

function inputBytes(runs: readonly NewRun[] = []): number {
  return runs.reduce((sum, run) => sum + run.input.length, 0);
}

function ackBytes({ next, runs }: Omit<Ack, 'id' | 'token'>): number {
  return inputBytes(runs) + (next.to === 'finish' ? (next.outcome?.length ?? 0) : 0);
}

export class Gateway {
  readonly store: Store;
  closed = false;
  readonly #underWay = new Set<Promise<unknown>>();
  /** For each pause under way, the function that cuts it short. */
  readonly #pauses = new Set<() => void>();
  #hasGivenUp = false;

  readonly #adds = new Batcher<readonly NewRun[], string[]>({
    send: async (groups) => {
      const ids = await this.call((store) => store.add(groups.flat()));
      let next = 0;
      return groups.map((group) => group.map(() => ids[next++]));
    },
    bytesOf: inputBytes,
    mayBeOneItem,
  });

  readonly #acks = new Batcher<Ack, boolean>({
    send: (acks) => this.call((store) => store.ack(acks)),
    bytesOf: ackBytes,
    mayBeOneItem,
  });

  readonly #advances = new Batcher<Advance, Advanced>({
    send: (advances) => this.call((store) => store.advance(advances)),
    bytesOf: ({ ack, turn }) => ackBytes(ack) + (turn ? ackBytes(turn) : 0),
    mayBeOneItem,
  });

  readonly #gets = new Batcher<string, Run | undefined>({
    send: (ids) => this.call((store) => store.get(ids)),
    bytesOf: () => 0,
    mayBeOneItem,
  });

  readonly #definitionReads = new Batcher<undefined, Definition[]>({
    send: async (readers) => Array(readers.length).fill(await this.call((store) => store.definitions())),
    bytesOf: () => 0,
    mayBeOneItem: () => false,
  });

  readonly #batchers = [this.#adds, this.#acks, this.#advances, this.#gets, this.#definitionReads];

  constructor(store: Store) {
    this.store = store;
  }

  get isIdle(): boolean {
    return this.#underWay.size === 0 && this.#batchers.every((batcher) => batcher.isEmpty);
  }

  call<Value>(use: (store: Store) => Promise<Value>): Promise<Value> {
    const call = this.#repeat(use);
    const forget = () => this.#underWay.delete(call);
    this.#underWay.add(call);
    call.then(forget, forget);
    return call;
  }

  /** The runs are added together or not at all. */
  add(runs: readonly NewRun[]): Promise<string[]> {
    return this.#adds.submit(runs);
  }

  ack(ack: Ack): Promise<boolean> {
    return this.#acks.submit(ack);
  }

  advance(advance: Advance): Promise<Advanced> {
    return this.#advances.submit(advance);
  }

  get(id: string): Promise<Run | undefined> {
    return this.#gets.submit(id);
  }

  definitions(): Promise<Definition[]> {
    return this.#definitionReads.submit(undefined);
  }

  /** An instance's log from `after` to its end, a page at a time. */
  async *events(id: string, after: number): AsyncGenerator<StoredEvent[]> {
    for (let last = after; ; ) {
      const page = await this.call((store) => store.events(id, last, EVENTS_PER_READ));
      yield page;
      if (page.length < EVENTS_PER_READ) return;
      last = page[page.length - 1].seq;
    }
  }

  /** Waits before another try, and says whether there is to be one. */
  pause(ms: number): Promise<boolean> {
    return new Promise((resolve) => {
      if (this.#hasGivenUp) return resolve(false);
      const end = (): void => {
        clearTimeout(timer);
        this.#pauses.delete(end);
        resolve(!this.#hasGivenUp);
      };
      const timer = setTimeout(end, ms);
      this.#pauses.add(end);
    });
  }

  /** From now on every call gets one try. */
  giveUp(): void {
    this.#hasGivenUp = true;
    for (const end of this.#pauses) end();
  }

  /** Resolves when every call made so far has ended. */
  async settle(): Promise<void> {
    for (const batcher of this.#batchers) batcher.flush();
    await Promise.allSettled(this.#underWay);
  }

  async close(): Promise<void> {
    this.giveUp();
    await this.settle();
    this.closed = true;
    await this.store.close();
  }

  async #repeat<Value>(use: (store: Store) => Promise<Value>): Promise<Value> {
    const giveUpAt = now() + PATIENCE_MS;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await use(this.store);
      } catch (error) {
        const again = hasCode(error, 'SKUA_STORE_UNAVAILABLE') && now() < giveUpAt;
        if (!again || !(await this.pause(pauseMs))) throw error;
      }
    }
  }
}

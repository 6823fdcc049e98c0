/** Stores a long or slow source of inputs a batch at a time, in order, in bounded memory and without holding the event loop. */
import { describeError, hasCode, SkuaError } from '../../api/errors.js';
import { now, setImmediate } from '../../platform/clock.js';
import type { NewRun } from '../store/contract.js';
import type { Accepted } from '../types.js';

const MAX_BATCH_RUNS = 500;
const MAX_BATCH_BYTES = 4 * 2 ** 20;
const WORK_SLICE_MS = 4;

export interface BatchPlan {
  inputs: Iterable<unknown> | AsyncIterable<unknown>;
  /** Calls the user's functions of the input. */
  optionsOf(input: unknown, index: number): object;
  /** Throws a `SkuaError` for an input or an option that cannot be stored. */
  runOf(input: unknown, options: object): NewRun;
  store(runs: NewRun[]): Promise<Accepted[]>;
}

const nextTurn = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** Writes one batch while the next fills. After a failure it writes no more, so what is stored has no gaps. */
class BatchWriter {
  readonly accepted: Accepted[] = [];
  failure: { error: unknown } | undefined;
  readonly #store: BatchPlan['store'];
  #runs: NewRun[] = [];
  #bytes = 0;
  #writing: Promise<void> | undefined;

  constructor(store: BatchPlan['store']) {
    this.#store = store;
  }

  get isFull(): boolean {
    return this.#runs.length >= MAX_BATCH_RUNS || this.#bytes >= MAX_BATCH_BYTES;
  }

  add(run: NewRun): void {
    if (this.failure) return;
    this.#runs.push(run);
    this.#bytes += run.input.length + (run.options?.length ?? 0);
    this.#writing ??= nextTurn().then(() => this.#write());
  }

  async room(): Promise<void> {
    while (this.isFull) await this.#writing;
  }

  async end(): Promise<void> {
    while (this.#writing) await this.#writing;
  }

  async #write(): Promise<void> {
    try {
      await this.#storeUpToRefusal(this.#take());
    } catch (error) {
      this.failure = { error };
      this.#take();
    }
    this.#writing = this.#runs.length > 0 ? this.#write() : undefined;
  }

  /** The store refuses a whole batch for one run's limit. Halving the batch finds that run, and keeps those before it. */
  async #storeUpToRefusal(runs: NewRun[]): Promise<void> {
    try {
      this.accepted.push(...(await this.#store(runs)));
    } catch (error) {
      if (runs.length === 1 || !hasCode(error, 'SKUA_LIMIT_CONFLICT')) throw error;
      await this.#storeUpToRefusal(runs.slice(0, runs.length >> 1));
      await this.#storeUpToRefusal(runs.slice(runs.length >> 1));
    }
  }

  #take(): NewRun[] {
    this.#bytes = 0;
    return this.#runs.splice(0);
  }
}

/** Gives an `Accepted` for each input. A failure is a `SkuaError` whose `accepted` has those of the inputs before it. */
export async function storeInBatches({ inputs, optionsOf, runOf, store }: BatchPlan): Promise<Accepted[]> {
  const writer = new BatchWriter(store);
  let index = 0;
  let sliceEnd = now() + WORK_SLICE_MS;
  let failure: BatchWriter['failure'];
  try {
    for await (const input of inputs) {
      const options = optionsOf(input, index++);
      try {
        writer.add(runOf(input, options));
      } catch (error) {
        failure = { error };
      }
      if (writer.isFull) await writer.room();
      if (failure ?? writer.failure) break;
      if (now() < sliceEnd) continue;
      await nextTurn();
      sliceEnd = now() + WORK_SLICE_MS;
    }
  } catch (cause) {
    failure ??= { error: new SkuaError('SKUA_SOURCE_FAILED', describeError(cause), { cause }) };
  }
  await writer.end();
  failure = writer.failure ?? failure;
  if (failure) throw stoppedEarly(failure.error, writer.accepted);
  return writer.accepted;
}

/** The store's error may have gone to other callers too, so this one gets an error of its own. */
function stoppedEarly(error: unknown, accepted: Accepted[]): SkuaError {
  const { code, cause } = error instanceof SkuaError ? error : { code: 'SKUA_SOURCE_FAILED' as const, cause: error };
  const message = `enqueueMany stopped after it had stored ${accepted.length} of its inputs: ${describeError(error)}`;
  // Not enumerable, or logging the error would print the whole list.
  return Object.defineProperty(new SkuaError(code, message, { cause }), 'accepted', { value: accepted });
}

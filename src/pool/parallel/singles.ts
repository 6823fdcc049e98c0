/** Submits the elements of a loop as items of their own, for the options that a chunk cannot honour. */
import type { MapOptions, RunOptions } from '../../api/pool-types.js';
import { checkOptions } from '../../options/checks.js';
import { timeLimit } from '../../retry/policy.js';
import { RUN_CHECKS } from '../admission/run-options.js';
import type { Item } from '../items/item.js';
import type { ParallelLoop, Settlers } from './loop.js';

export class Singles {
  /** Whether every element must go this way. */
  readonly needed: boolean;
  /** Elements that wait on a key. The loop does not list their items, which may have other callers. */
  keyed = 0;
  private readonly loop: ParallelLoop;
  private readonly options: MapOptions<unknown>;
  private detacher: AbortController | undefined;

  constructor(loop: ParallelLoop, { key, affinity, transfer, delayMs }: MapOptions<unknown>) {
    const { policy } = loop;
    this.loop = loop;
    this.options = { key, affinity, transfer, delayMs };
    this.needed =
      policy.maxAttempts === 1 || timeLimit(policy) !== Infinity || !!(key ?? affinity ?? transfer ?? delayMs);
  }

  /** If it throws, nothing has been accepted. */
  submit(input: unknown, index: number, settlers: Settlers): void {
    const { loop } = this;
    const { parts, task, terms } = loop;
    const { key, affinity, transfer, delayMs } = this.options;
    const options: RunOptions = {
      ...loop.itemOptions,
      delayMs,
      key: key?.(input),
      affinity: affinity?.(input),
      transfer: transfer?.(input),
    };
    if (key ?? affinity ?? transfer) checkOptions(options, RUN_CHECKS);
    if (loop.over) return;
    if (options.key === undefined) {
      const item: Item = parts.admission.submit(task, input, options, terms, ...loop.tracked(() => item, settlers));
      loop.track(item, index);
      return;
    }
    const [resolve, reject] = settlers.map((settle) => (outcome: unknown) => {
      this.keyed--;
      settle(outcome);
    });
    this.detacher ??= new AbortController();
    options.signal = this.detacher.signal;
    parts.keys.submit(task, options.key, input, options, terms, resolve, reject);
    this.keyed++;
  }

  /** Stops waiting on keys. */
  detach(reason?: unknown): void {
    this.detacher?.abort(reason);
  }
}

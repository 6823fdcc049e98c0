/** Decides when a fork or a join must leave its fast path, and remembers whether forking has broken down. */
import { abortError } from '../../api/errors.js';
import { ATTENTION, type Memory } from '../../protocol/memory/layout.js';

export class ForkGuard {
  /** Set when an error, in practice a stack overflow, has cut a step of the protocol short. */
  broken: { error: unknown } | undefined = undefined;
  /** Starts at this worker's attention word, which other threads set when they want work or abort a task. */
  readonly attention: Int32Array;
  /** Made beforehand, as there may be no stack left to make it with. */
  private readonly breakage: { error: unknown } = { error: undefined };

  constructor(memory: Memory, area: number) {
    this.attention = memory.words.subarray(memory.layout.areas[area].base + ATTENTION);
  }

  needsAttention(): boolean {
    return this.attention[0] !== 0;
  }

  askForAttention(): void {
    this.attention[0] = 1;
  }

  clearAttention(): void {
    Atomics.store(this.attention, 0, 0);
  }

  /** Runs protocol code at the task's stack depth, where any call may throw. */
  run<Result>(step: () => Result): Result {
    try {
      return step();
    } catch (error) {
      this.breakage.error = error;
      this.broken = this.breakage;
      this.attention[0] = 1;
      throw error;
    }
  }

  /** Keeps the tasks of a halted worker from offering, taking back or finishing any more children. */
  shutDown(): void {
    this.broken ??= { error: abortError() };
  }
}

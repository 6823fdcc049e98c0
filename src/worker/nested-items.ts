/**
 * Runs the items that a host function waits for while this worker waits for that function. Each depth of nesting has
 * one lease cell of its own, beyond the worker's `concurrency`. An item waits only for deeper ones, so none waits for ever.
 */
import { soon } from '../platform/clock.js';
import type { Claimant } from '../protocol/queue/claimant.js';

interface Parts {
  claimant: Claimant;
  concurrency: number;
  start(hint: number, cell: number): void;
  /** Called after the items that could start have. */
  resume(): void;
}

export class NestedItems {
  running = 0;
  private readonly parts: Parts;
  /** By cell, the hints that have been offered for it. Other workers may have claimed them since. */
  private readonly levels = new Map<number, { isBusy: boolean; hints: number[] }>();

  constructor(parts: Parts) {
    this.parts = parts;
  }

  offered(hint: number, depth: number): void {
    const cell = this.parts.concurrency + depth - 1;
    const level = this.levels.get(cell) ?? { isBusy: false, hints: [] };
    this.levels.set(cell, level);
    level.hints.push(hint);
    soon(this.startAll);
  }

  freeCell(cell: number): void {
    const level = this.levels.get(cell) as { isBusy: boolean; hints: number[] };
    level.isBusy = false;
    this.running--;
    if (level.hints.length > 0) soon(this.startAll);
  }

  private readonly startAll = (): void => {
    const { claimant, start, resume } = this.parts;
    for (const [cell, level] of this.levels) {
      while (!level.isBusy && level.hints.length > 0 && !claimant.doomed) {
        const hint = level.hints.shift() as number;
        if (!claimant.claimOffered(hint, cell)) continue;
        level.isBusy = true;
        this.running++;
        start(hint, cell);
      }
    }
    resume();
  };
}

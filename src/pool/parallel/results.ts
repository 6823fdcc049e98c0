/** Labels the outcomes of a loop's elements, and puts them back in the order of their inputs. */
import { releaseFrames } from '../../api/errors.js';
import type { Settled } from '../../api/pool-types.js';
import type { ValueBatch } from '../../codec/value-batch.js';

/** Where the outcomes of a loop's elements go, in any order. */
export interface Consumer {
  readonly finishesAlone: boolean;
  readonly maxChunkSize: number;
  /** Whether more may be pulled, if `window` elements may be pulled and not yet consumed. */
  hasRoom(pulled: number, window: number): boolean;
  isWaiting(): boolean;
  take(start: number, results: ValueBatch): void;
  takeFailure(index: number, error: unknown): void;
  /** The source has failed where this element would have been. */
  failAt(index: number, error: unknown): void;
  /** Whether the first `count` outcomes have all been taken. */
  hasAll(count: number): boolean;
  finish(): void;
  /** The call is over, whatever had been taken. */
  fail(error: unknown): void;
}

export function fulfilled(start: number, results: ValueBatch): Settled<unknown>[] {
  return Array.from(results, (value, position) => ({ status: 'fulfilled', value, index: start + position }));
}

export function rejected(index: number, reason: unknown): Settled<unknown> {
  return { status: 'rejected', reason, index };
}

/** Says on a thrown error which element it came from. What cannot take a property is wrapped in an error that can. */
export function withIndex(error: unknown, index: number): unknown {
  const property = { value: index, enumerable: true, writable: true, configurable: true };
  if (typeof error === 'object' && error !== null && Reflect.defineProperty(error, 'index', property)) return error;
  const wrapper = new Error(`The element at index ${index} failed: ${String(error)}`, { cause: error });
  return Object.assign(releaseFrames(wrapper), { index });
}

/** Puts runs of consecutive outcomes back in the order of their inputs. */
export class Reorder {
  /** The index of the first outcome that has not been passed on. */
  next = 0;
  private readonly early = new Map<number, ValueBatch>();
  private readonly pass: (run: ValueBatch, start: number) => void;

  constructor(pass: (run: ValueBatch, start: number) => void) {
    this.pass = pass;
  }

  add(start: number, run: ValueBatch): void {
    if (start !== this.next) {
      this.early.set(start, run);
      return;
    }
    for (let due: ValueBatch | undefined = run; due !== undefined; due = this.early.get(this.next)) {
      this.early.delete(this.next);
      this.next += due.length;
      this.pass(due, this.next - due.length);
    }
  }
}

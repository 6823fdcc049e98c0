/**
 * Holds the claims that wait only for an earlier one of their affinity. They could use no free place, so they must not
 * count against the window, and the store is asked for no more of them meanwhile.
 */
import { workerOfAffinity } from '../../pool/extension.js';
import { affinityText } from '../records.js';
import type { Delivery } from './delivery.js';

type Affinity = string | number;

interface Line {
  /** The claims behind the one that is ready or running. */
  behind: Delivery[];
  /** Some were given back, so later ones would overtake them. */
  wasCut: boolean;
}

export class AffinityLines {
  /** How many claims are behind another. */
  waiting = 0;
  readonly #lines = new Map<Affinity, Line>();
  /** For each worker, how many lines it serves. */
  readonly #linesOfWorker: number[];

  constructor(threads: number) {
    this.#linesOfWorker = Array(threads).fill(0);
  }

  /** Says whether the claim is the first of its line, and so may start. */
  join(delivery: Delivery, affinity: Affinity): boolean {
    const line = this.#lines.get(affinity);
    if (line) {
      line.behind.push(delivery);
      this.waiting++;
      return false;
    }
    this.#lines.set(affinity, { behind: [], wasCut: false });
    this.#countLine(affinity, 1);
    return true;
  }

  /** The first claim of a line has gone. Gives the next. */
  moveUp(affinity: Affinity): Delivery | undefined {
    const next = this.#lines.get(affinity)?.behind.shift();
    if (next) this.waiting--;
    else if (this.#lines.delete(affinity)) this.#countLine(affinity, -1);
    return next;
  }

  /** Takes out the first waiting claim of a line that is unwanted, and all behind it, so that order is kept. */
  cut(affinity: Affinity, isUnwanted: (delivery: Delivery) => boolean): Delivery[] {
    const line = this.#lines.get(affinity);
    const from = line?.behind.findIndex(isUnwanted) ?? -1;
    if (!line || from < 0) return [];
    line.wasCut = true;
    this.waiting -= line.behind.length - from;
    return line.behind.splice(from);
  }

  cutAll(isUnwanted: (delivery: Delivery) => boolean): Delivery[] {
    return [...this.#lines.keys()].flatMap((affinity) => this.cut(affinity, isUnwanted));
  }

  isBusy(affinity: Affinity): boolean {
    const line = this.#lines.get(affinity);
    return line !== undefined && (line.wasCut || line.behind.length > 0);
  }

  /** The affinities of which no more claims are wanted, as the store knows them. */
  busy(): string[] {
    return [...this.#lines.keys()].filter((affinity) => this.isBusy(affinity)).map(affinityText);
  }

  /** How many first claims wait for their own worker, because it already has `share` of them. */
  beyond(share: number): number {
    if (this.#lines.size <= share) return 0;
    return this.#linesOfWorker.reduce((sum, lines) => sum + Math.max(0, lines - share), 0);
  }

  #countLine(affinity: Affinity, change: number): void {
    this.#linesOfWorker[workerOfAffinity(affinity, this.#linesOfWorker.length)] += change;
  }
}

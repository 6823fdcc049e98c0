import type { Call } from './workload.js';

/** Broken promises, each of which must stay at 0. */
export interface Violations {
  lost: number;
  doubleAcked: number;
  wrongOutcome: number;
  outOfOrder: number;
  startedTwice: number;
}

interface Outcome {
  sum?: number;
  padding?: string;
  code?: string;
}

const MAX_EXAMPLES = 10;

/** Follows each item by its id, from its submission through its acks to its outcome. */
export class Audit {
  readonly violations: Violations = { lost: 0, doubleAcked: 0, wrongOutcome: 0, outOfOrder: 0, startedTwice: 0 };
  readonly examples: string[] = [];
  settledCount = 0;
  private readonly unacked = new Set<number>();
  private readonly lastOfAffinity = new Map<unknown, number>();

  submitted(id: number): void {
    this.unacked.add(id);
  }

  /** Where the pool accepts an ack: a promise would hide a second one. */
  accepted(id: number): void {
    if (!this.unacked.delete(id)) this.report('doubleAcked', id, 'was acked again');
  }

  settled(id: number, value: number, call: Call, outcome: unknown, rejected: boolean): void {
    this.settledCount++;
    const acked = !this.unacked.delete(id);
    const { sum, padding, code }: Outcome = typeof outcome === 'number' ? { sum: outcome } : Object(outcome);
    if (!acked && rejected && code === 'SKUA_DEAD_LETTER' && call.options?.maxAttempts === 1) return;
    if (!acked || sum !== value + id || padding !== call.padding || rejected !== (call.task === 'throws')) {
      this.report('wrongOutcome', id, `(${call.task}, ${acked ? 'acked' : 'not acked'}) gave ${sum ?? outcome}`);
    }
    const affinity = call.options?.affinity;
    if (affinity === undefined) return;
    if (id < (this.lastOfAffinity.get(affinity) ?? 0)) this.report('outOfOrder', id, `fell behind in ${affinity}`);
    this.lastOfAffinity.set(affinity, id);
  }

  report(violation: keyof Violations, id: number, what: string): void {
    this.violations[violation]++;
    if (this.examples.length < MAX_EXAMPLES) this.examples.push(`Item ${id} ${what}`);
  }
}

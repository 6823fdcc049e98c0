/** What an input holds beside its payload: a part for each route other than plain bytes. */
import { createSecretKey } from 'node:crypto';
import type { Pool } from 'skua';
import { COPIED_INPUT_BYTES } from '../../src/codec/tuning.js';
import type { Scenario, Step } from './scenario.js';

const TRANSFER_BYTES = { copied: 16, moved: COPIED_INPUT_BYTES + 1 };

/** Each part is marked with its call's position, so that one that reaches another call shows. */
export interface Cargo {
  parts: { secret?: object; view?: Int32Array; moved?: ArrayBuffer; config?: object };
  /** What the task must find in them. */
  expected: { secret?: number; view?: number; moved?: number[]; config?: number };
}

export class CargoMaker {
  private readonly pool: Pool;
  private readonly common: Int32Array;
  private readonly config = { version: -1 };
  /** The version that the pool has captured, while `config` is shared. */
  private captured: number | undefined;

  constructor(pool: Pool, { steps }: Scenario) {
    this.pool = pool;
    this.common = new Int32Array(new SharedArrayBuffer(8 * steps.length));
  }

  beforeCall({ byPort, view, transfers, shares }: Step, position: number): Cargo {
    const { parts, expected }: Cargo = { parts: {}, expected: {} };
    if (byPort) {
      parts.secret = createSecretKey(Uint8Array.of(position));
      expected.secret = position;
    }
    if (view) {
      parts.view =
        view === 'own'
          ? new Int32Array(new SharedArrayBuffer(8))
          : this.common.subarray(2 * position, 2 * position + 2);
      parts.view.set([position, -1]);
      expected.view = position;
    }
    if (transfers) {
      parts.moved = new Uint8Array(TRANSFER_BYTES[transfers]).fill(position).buffer;
      expected.moved = [TRANSFER_BYTES[transfers], position, position];
    }
    if (shares) {
      if (shares === 'anew' || this.captured === undefined) this.share(position);
      parts.config = this.config;
      expected.config = this.captured;
    }
    return { parts, expected };
  }

  afterCall({ shares }: Step): void {
    if (shares !== 'for the last time') return;
    this.pool.unshare(this.config);
    this.captured = undefined;
  }

  private share(version: number): void {
    this.config.version = version;
    this.pool.share(this.config);
    this.captured = version;
    // A task that got a copy, in place of the capture, would see this.
    this.config.version = -1;
  }
}

import { now } from '../clock.js';
import { Region } from '../codec/index.js';
import { SkuaError } from '../errors.js';
import { letGo, refusedByPort, unpack } from '../parcel.js';
import { BYTES, FINAL, KIND_MASK, MAIL, PARCEL, PROGRESS, THROWN, TIMED, WAS_STOLEN } from '../protocol/format.js';
import { SLOT_COUNT } from '../protocol/layout.js';
import type { AckSink } from '../protocol/ledger.js';
import type { OutboxReader } from '../protocol/outbox.js';
import { slotBase, timesOf } from '../protocol/slot.js';
import { readRun } from '../runs.js';
import type { Coordinator } from './coordinator.js';
import type { Group } from './group.js';
import type { StoredInput } from './inputs.js';
import { type Batch, IN_HAND, type Item, SETTLED } from './item.js';
import type { Thread } from './thread.js';

function lostParcel(): SkuaError {
  return new SkuaError('SKUA_UNCLONEABLE', 'The result holds an object that the main thread could not receive');
}

/** What the coordinator makes of each ack from one group's workers. */
export class Acks implements AckSink<Item> {
  private readonly coordinator: Coordinator;
  private readonly group: Group;

  constructor(coordinator: Coordinator, group: Group) {
    this.coordinator = coordinator;
    this.group = group;
  }

  accept(item: Item, ack: OutboxReader, berth: number): void {
    const { coordinator } = this;
    if (item.extras !== undefined || (ack.format & (THROWN | MAIL)) !== 0 || coordinator.observers.watchAcks) {
      this.acceptWithCare(item, ack, this.group.crew.inBerth(berth));
      return;
    }
    let result: unknown;
    try {
      result = this.read(ack, berth);
    } catch (error) {
      coordinator.fail(item, error);
      return;
    }
    coordinator.succeed(item, result);
  }

  drop(item: Item, ack: OutboxReader, berth: number): void {
    const thread = this.group.crew.inBerth(berth);
    if ((ack.format & MAIL) !== 0) thread.readMail();
    thread.takeResult(ack.slot);
    this.coordinator.counts.staleAcks++;
    this.coordinator.observers.acked(item.id, this.group.watchdog.fencedAttempt(ack.slot), false);
    this.group.watchdog.endFence(ack.slot);
  }

  fetch(item: Item, slot: number, berth: number): void {
    const thread = this.group.crew.inBerth(berth);
    const stored = item.input as StoredInput;
    if (stored?.sentAheadTo === thread) return;
    if (item.slot === slot) {
      try {
        const moved = stored.externals?.slice(0, stored.transferred) as object[] | undefined;
        thread.post({ type: 'input', slot, id: item.id, parcel: this.coordinator.inputs.parcelOf(item) }, moved);
        stored.postedAt = now();
        return;
      } catch (cause) {
        this.coordinator.cancel(item, refusedByPort('input', cause), 'abort');
      }
    }
    thread.post({ type: 'input', slot, id: item.id, parcel: undefined });
  }

  private read(ack: OutboxReader, berth: number): unknown {
    const kind = ack.format & KIND_MASK;
    if (kind < BYTES) return ack.inlineValue();
    const thread = this.group.crew.inBerth(berth);
    if (kind === BYTES) return thread.decoder.decode(this.group.bytes, ack.bytesOffset());
    const parcel = thread.takeResult(ack.slot);
    if (parcel === undefined) throw lostParcel();
    return unpack(thread.decoder, parcel);
  }

  /** Users' callbacks run in here, and any of them may cancel the item or destroy the pool. */
  private acceptWithCare(item: Item, ack: OutboxReader, thread: Thread): void {
    const { coordinator, group } = this;
    const { extras } = item;
    const { slot, format } = ack;
    item.slot = IN_HAND;
    // The item's forked children may have reported progress from any worker.
    const heard = (item.format & PROGRESS) !== 0 && coordinator.progress.isHeard(item);
    if (heard) for (const other of group.crew.threads) other.readMail();
    else if ((format & MAIL) !== 0) thread.readMail();
    coordinator.observers.acked(item.id, extras?.attempt ?? 1, item.slot !== SETTLED);
    if (item.slot === SETTLED) {
      thread.takeResult(slot);
      return;
    }
    // The loop may need the inputs again, for what the batch has handed back or what is to be retried.
    if (extras?.batch !== undefined) group.salvage(item, slot);
    const batch = (format & THROWN) === 0 ? extras?.batch : undefined;
    let outcome: unknown;
    try {
      if (batch !== undefined) {
        this.finishBatch(item, batch, ack, thread);
        return;
      }
      outcome = this.read(ack, thread.berth);
    } catch (error) {
      coordinator.fail(item, error);
      return;
    }
    const thrown = (format & THROWN) !== 0;
    if (extras?.observation !== undefined) this.report(item, ack, thread, 1, thrown, outcome);
    if (item.slot === SETTLED) return;
    if (!thrown) {
      coordinator.succeed(item, outcome);
    } else if ((format & FINAL) !== 0 || (extras ?? coordinator.settings).policy.retryOnError === false) {
      coordinator.fail(item, outcome);
    } else {
      group.salvage(item, slot);
      coordinator.recovery.attemptFailed(item, { reason: 'error', cause: outcome }, 'charged');
    }
  }

  private finishBatch(item: Item, batch: Batch, ack: OutboxReader, thread: Thread): void {
    const { memory, bytes } = this.group;
    const { decoder } = thread;
    const done = memory.words[slotBase(memory, ack.slot) + SLOT_COUNT];
    const times = timesOf(memory, ack.slot);
    if (item.extras?.observation !== undefined) this.report(item, ack, thread, done, false, undefined);
    let size = ack.bytesSize();
    if ((ack.format & KIND_MASK) === PARCEL) {
      const parcel = thread.takeResult(ack.slot);
      if (parcel === undefined) throw lostParcel();
      size = parcel.bytes.byteLength;
      decoder.open(new Region(parcel.bytes), 0, parcel.externals);
    } else {
      decoder.open(bytes, ack.bytesOffset());
    }
    if (item.slot !== SETTLED) {
      const values = readRun(decoder, done);
      const failures = decoder.next() as number[];
      batch.finished(item, { values, failures, size, elapsedMs: memory.floats[times + 1] - memory.floats[times] });
    }
    letGo(decoder);
  }

  private report(
    item: Item,
    ack: OutboxReader,
    thread: Thread,
    elements: number,
    thrown: boolean,
    error: unknown,
  ): void {
    const { memory } = this.group;
    const times = timesOf(memory, ack.slot);
    if ((item.format & TIMED) === 0) return;
    this.coordinator.observers.attempted(item, {
      workerId: thread.workerId,
      elements,
      stolen: (ack.format & WAS_STOLEN) !== 0,
      startedAt: memory.floats[times],
      endedAt: memory.floats[times + 1],
      outcome: thrown ? 'error' : 'completed',
      error: thrown ? error : undefined,
    });
  }
}

import { SkuaError } from '../../api/errors.js';
import { Region } from '../../codec/index.js';
import { refusedByPort, releaseBuffer, unpack } from '../../codec/port-payload.js';
import { readValueBatch } from '../../codec/value-batch.js';
import { now } from '../../platform/clock.js';
import {
  BY_PORT,
  BYTES,
  FINAL,
  KIND_MASK,
  POSTED,
  PROGRESS,
  THROWN,
  TIMED,
  WAS_STOLEN,
} from '../../protocol/memory/format.js';
import { SLOT_COUNT } from '../../protocol/memory/layout.js';
import { slotBase, timesOf } from '../../protocol/memory/slot.js';
import type { OutboxReader } from '../../protocol/queue/outbox.js';
import type { AckSink } from '../../protocol/queue/slot-table.js';
import type { Coordinator } from '../coordinator.js';
import type { StoredInput } from '../items/inputs.js';
import { type Batch, IN_HAND, type Item, SETTLED } from '../items/item.js';
import type { Thread } from '../threads/thread.js';
import type { Group } from './dispatcher.js';

function lostPayload(): SkuaError {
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

  accept(item: Item, ack: OutboxReader, area: number): void {
    const { coordinator } = this;
    if (item.extras !== undefined || (ack.format & (THROWN | POSTED)) !== 0 || coordinator.observers.watchAcks) {
      this.acceptWithCare(item, ack, this.group.crew.inArea(area));
      return;
    }
    let result: unknown;
    try {
      result = this.read(ack, area);
    } catch (error) {
      coordinator.fail(item, error);
      return;
    }
    coordinator.succeed(item, result);
  }

  drop(item: Item, ack: OutboxReader, area: number): void {
    const thread = this.group.crew.inArea(area);
    if ((ack.format & POSTED) !== 0) thread.readMessages();
    thread.takeResult(ack.slot);
    this.coordinator.counts.staleAcks++;
    this.coordinator.observers.acked(item.id, this.group.watchdog.fencedAttempt(ack.slot), false);
    this.group.watchdog.endFence(ack.slot);
  }

  fetch(item: Item, slot: number, area: number): void {
    const thread = this.group.crew.inArea(area);
    const stored = item.input as StoredInput;
    if (stored?.sentAheadTo === thread) return;
    if (item.slot === slot) {
      try {
        const moved = stored.externals?.slice(0, stored.transferred) as object[] | undefined;
        thread.post({ type: 'input', slot, id: item.id, payload: this.coordinator.inputs.payloadOf(item) }, moved);
        stored.postedAt = now();
        return;
      } catch (cause) {
        this.coordinator.cancel(item, refusedByPort('input', cause), 'abort');
      }
    }
    thread.post({ type: 'input', slot, id: item.id, payload: undefined });
  }

  private read(ack: OutboxReader, area: number): unknown {
    const kind = ack.format & KIND_MASK;
    if (kind < BYTES) return ack.inlineValue();
    const thread = this.group.crew.inArea(area);
    if (kind === BYTES) return thread.decoder.decode(this.group.bytes, ack.bytesOffset());
    const payload = thread.takeResult(ack.slot);
    if (payload === undefined) throw lostPayload();
    return unpack(thread.decoder, payload);
  }

  /** Users' callbacks run in here, and any of them may cancel the item or destroy the pool. */
  private acceptWithCare(item: Item, ack: OutboxReader, thread: Thread): void {
    const { coordinator, group } = this;
    const { extras } = item;
    const { slot, format } = ack;
    item.slot = IN_HAND;
    // The item's forked children may have reported progress from any worker.
    const heard = (item.format & PROGRESS) !== 0 && coordinator.progress.isHeard(item);
    if (heard) for (const other of group.crew.threads) other.readMessages();
    else if ((format & POSTED) !== 0) thread.readMessages();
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
      outcome = this.read(ack, thread.area);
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
    if ((ack.format & KIND_MASK) === BY_PORT) {
      const payload = thread.takeResult(ack.slot);
      if (payload === undefined) throw lostPayload();
      size = payload.bytes.byteLength;
      decoder.open(new Region(payload.bytes), 0, payload.externals);
    } else {
      decoder.open(bytes, ack.bytesOffset());
    }
    if (item.slot !== SETTLED) {
      const values = readValueBatch(decoder, done);
      const failures = decoder.next() as number[];
      batch.finished(item, { values, failures, size, elapsedMs: memory.floats[times + 1] - memory.floats[times] });
    }
    releaseBuffer(decoder);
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

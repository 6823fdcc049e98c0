/** Reads the outcome in each ack from one group's workers, and settles the item or passes it on for a retry. */
import { retryAfterMsOf } from '../../api/retry-after.js';
import { Region } from '../../codec/index.js';
import { lostByPort, type PortPayload, releaseBuffer, unpack } from '../../codec/port-payload.js';
import { readValueBatch } from '../../codec/value-batch.js';
import { assert } from '../../platform/assert.js';
import { BY_PORT, BYTES, FINAL, KIND_MASK, POSTED, THROWN, WAS_STOLEN } from '../../protocol/memory/format.js';
import { SLOT_COUNT } from '../../protocol/memory/layout.js';
import { slotBase, timesOf } from '../../protocol/memory/slot.js';
import type { OutboxReader } from '../../protocol/queue/outbox.js';
import type { AckSink } from '../../protocol/queue/slot-table.js';
import { afterTransition, hasDeferred, isInTransition } from '../items/callbacks.js';
import type { Item, Outcomes } from '../items/item.js';
import type { ItemStates } from '../items/item-states.js';
import type { Ending, Observers } from '../items/observers.js';
import { afterInboxes } from '../threads/inbox.js';
import type { Supervisor } from '../threads/supervisor.js';
import type { Thread } from '../threads/thread.js';
import type { Dispatcher } from './dispatcher.js';
import type { Fences } from './fences.js';
import type { PortInputs } from './port-inputs.js';

interface Parts {
  items: ItemStates;
  observers: Observers;
  supervisor: Supervisor;
  dispatcher: Dispatcher;
  fences: Fences;
  portInputs: PortInputs;
  wakeAckLoop(): void;
  /** Decides what follows an error that may be worth a retry. The item is taken, and has kept its input. */
  threw(item: Item, error: unknown): void;
}

function payloadOf(thread: Thread, slot: number): PortPayload {
  const payload = thread.takeResult(slot);
  if (payload !== undefined) return payload;
  throw lostByPort('result');
}

export class Acks implements AckSink<Item> {
  private readonly parts: Parts;

  constructor(parts: Parts) {
    this.parts = parts;
  }

  accept(item: Item, ack: OutboxReader, area: number): void {
    assert(isInTransition() && item.slot === ack.slot, 'An ack is accepted in a transition, from the current attempt');
    const { items, observers } = this.parts;
    if (!item.extras.isShared || (ack.format & (THROWN | POSTED)) !== 0 || observers.watchAcks || hasDeferred()) {
      this.acceptLater(item, ack, area);
      return;
    }
    // A plain success reaches only a promise, so it can settle here, which spares it a closure and a list.
    let result: unknown;
    try {
      result = this.read(ack, area);
    } catch (error) {
      items.fail(item, error);
      return;
    }
    items.succeed(item, result);
  }

  drop(item: Item, ack: OutboxReader, area: number): void {
    const thread = this.parts.supervisor.inArea(area);
    if ((ack.format & POSTED) !== 0) {
      thread.readMessages();
      thread.channel.drain();
    }
    thread.takeResult(ack.slot);
    this.parts.fences.acked(item, ack.slot);
  }

  fetch(item: Item, slot: number, area: number): void {
    this.parts.portInputs.answer(item, slot, this.parts.supervisor.inArea(area));
    this.parts.fences.answered(slot);
  }

  /** Reads all that is needed while the slot is still the item's, and leaves the rest until users' code may run. */
  private acceptLater(item: Item, ack: OutboxReader, area: number): void {
    const { items, observers, supervisor, dispatcher } = this.parts;
    const { batch, progress, observation, policy, attempt } = item.extras;
    const thread = supervisor.inArea(area);
    // The item's forked children may have reported progress from any worker.
    if (progress !== undefined) for (const other of supervisor.threads) other.readMessages();
    else if ((ack.format & POSTED) !== 0) thread.readMessages();
    if ((ack.format & POSTED) !== 0) thread.channel.drain();

    let { format } = ack;
    let outcome: unknown;
    try {
      outcome = batch !== undefined && (format & THROWN) === 0 ? this.readBatch(ack, thread) : this.read(ack, area);
    } catch (error) {
      outcome = error;
      format |= THROWN | FINAL;
    }
    const thrown = (format & THROWN) !== 0;
    const mayRetry =
      thrown && (format & FINAL) === 0 && (policy.retryOnError !== false || retryAfterMsOf(outcome) !== undefined);
    // A loop needs the inputs again for whatever its batch has handed back.
    if (mayRetry || batch !== undefined) dispatcher.keepInput(item);
    const ending = observation && this.endingOf(item, ack, thread, thrown, outcome);
    items.take(item);

    this.afterMessages(item, thread, () => {
      observers.acked(item.id, attempt, item.state === 'taken');
      if (ending !== undefined) observers.attempted(item, ending);
      // Progress and observers have had their turn, and may have cancelled the item.
      if (item.state !== 'taken') return;
      if (mayRetry) this.parts.threw(item, outcome);
      else if (thrown) items.fail(item, outcome);
      else if (batch === undefined) items.succeed(item, outcome);
      else batch.finished(item, outcome as Outcomes);
    });
  }

  /** Runs `step` outside the transition, once the item's progress and its thread's output have been passed on. */
  private afterMessages({ id, extras }: Item, thread: Thread, step: () => void): void {
    const { supervisor, wakeAckLoop } = this.parts;
    if (extras.progress === undefined && thread.inbox.isEmpty()) {
      afterTransition(step);
      return;
    }
    const behind = supervisor.threads.flatMap(({ inbox }) => (inbox.precedes(id, inbox === thread.inbox) ? inbox : []));
    afterInboxes(behind, () => {
      step();
      wakeAckLoop();
    });
  }

  private read(ack: OutboxReader, area: number): unknown {
    const kind = ack.format & KIND_MASK;
    if (kind < BYTES) return ack.inlineValue();
    const thread = this.parts.supervisor.inArea(area);
    if (kind === BYTES) return thread.decoder.decode(this.parts.dispatcher.group.bytes, ack.bytesOffset());
    return unpack(thread.decoder, payloadOf(thread, ack.slot));
  }

  private readBatch(ack: OutboxReader, thread: Thread): Outcomes {
    const { memory, bytes } = this.parts.dispatcher.group;
    const { decoder } = thread;
    const times = timesOf(memory, ack.slot);
    let size = ack.bytesSize();
    if ((ack.format & KIND_MASK) === BY_PORT) {
      const payload = payloadOf(thread, ack.slot);
      size = payload.bytes.byteLength;
      decoder.open(new Region(payload.bytes), 0, payload.externals);
    } else {
      decoder.open(bytes, ack.bytesOffset());
    }
    const values = readValueBatch(decoder, memory.words[slotBase(memory, ack.slot) + SLOT_COUNT]);
    const failures = decoder.next() as number[];
    const inputCount = decoder.next() as number | undefined;
    releaseBuffer(decoder);
    return { values, failures, inputCount, size, elapsedMs: memory.floats[times + 1] - memory.floats[times] };
  }

  private endingOf(item: Item, ack: OutboxReader, { workerId }: Thread, thrown: boolean, outcome: unknown): Ending {
    const { memory } = this.parts.dispatcher.group;
    const times = timesOf(memory, ack.slot);
    return {
      workerId,
      elements: item.extras.batch === undefined || thrown ? 1 : (outcome as Outcomes).values.length,
      stolen: (ack.format & WAS_STOLEN) !== 0,
      startedAt: memory.floats[times],
      endedAt: memory.floats[times + 1],
      outcome: thrown ? 'error' : 'completed',
      error: thrown ? outcome : undefined,
    };
  }
}

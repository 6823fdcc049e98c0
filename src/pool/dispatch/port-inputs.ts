/**
 * Sends the inputs that cannot travel in shared memory to the workers that need them, by port. An input waits until its
 * claimant asks, since sending it ahead would let one crash take the inputs of items that had not started.
 */
import { refusedByPort } from '../../codec/port-payload.js';
import { now } from '../../platform/clock.js';
import { type Inputs, StoredInput } from '../items/inputs.js';
import type { Item } from '../items/item.js';
import type { Thread } from '../threads/thread.js';
import type { Dispatcher } from './dispatcher.js';

export class PortInputs {
  private readonly inputs: Inputs;
  private readonly dispatcher: Dispatcher;

  constructor(inputs: Inputs, dispatcher: Dispatcher) {
    this.inputs = inputs;
    this.dispatcher = dispatcher;
  }

  /** Answers the claimant of `slot`. If its attempt no longer counts, it is told so, since it would wait for ever. */
  answer(item: Item, slot: number, thread: Thread): void {
    const stored = item.input instanceof StoredInput ? item.input : undefined;
    if (stored?.sentAheadTo === thread) return;
    if (stored !== undefined && item.slot === slot) {
      stored.isOwed = false;
      try {
        const moved = stored.externals?.slice(0, stored.transferred) as object[] | undefined;
        thread.post({ type: 'input', slot, id: item.id, payload: this.inputs.payloadOf(item) }, moved);
        stored.postedAt = now();
        return;
      } catch (cause) {
        this.dispatcher.cancel(item, refusedByPort('input', cause), 'invalid');
      }
    }
    thread.post({ type: 'input', slot, id: item.id, payload: undefined });
  }

  /** Sends the input of an item that only one worker may run, so that the task starts even if this thread blocks. */
  sendAhead(item: Item, thread: Thread): void {
    if (item.state !== 'published' || !(item.input instanceof StoredInput)) return;
    this.answer(item, item.slot, thread);
    item.input.sentAheadTo = thread;
  }

  /** Has a worker forget an input that it was sent ahead, for an item that was withdrawn from `slot`. */
  recall({ id, input }: Item, slot: number): void {
    if (input instanceof StoredInput) input.sentAheadTo?.post({ type: 'input', slot, id, payload: undefined });
  }
}

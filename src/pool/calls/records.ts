/** Passes each record from a worker's channel to the reader or the host function that it is for. */
import { type Header, type LOST, YIELDED } from '../../codec/channel-format.js';
import type { Item } from '../items/item.js';
import type { Thread } from '../threads/thread.js';
import type { Host } from './host.js';

/** `inSlot` holds the slot that the record names. A forked child can outlive its item, whose slot then goes to another. */
export function routeRecord(
  host: Host,
  thread: Thread,
  inSlot: Item | undefined,
  header: Header,
  value: unknown,
  size: number,
): void {
  const { kind, slot, itemId, attempt } = header;
  // The elements of a batch have the ids that follow its own.
  const isSender = inSlot?.extras.batch === undefined ? inSlot?.id === itemId : inSlot.id <= itemId;
  const item = isSender ? inSlot : undefined;
  if (kind !== YIELDED) host.called(thread, item, header, value as unknown[] | typeof LOST);
  else if (item?.slot === slot && item.extras.attempt === attempt) {
    item.extras.reader?.yielded(thread.channel, header, value, size);
  }
}

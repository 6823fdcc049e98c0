/** Reads an instance's log into memory, for the operator's calls that need all of it at once. */
import type { Gateway } from '../engine/gateway.js';
import type { StoredEvent } from '../store/contract.js';

/** The events' data can be large, and is left out except from the records of children. */
export async function readLog(gateway: Gateway, id: string, after = 0): Promise<StoredEvent[]> {
  const log: StoredEvent[] = [];
  for await (const page of gateway.events(id, after)) {
    for (const event of page) log.push(event.type === 'child' ? event : { ...event, data: undefined });
  }
  return log;
}

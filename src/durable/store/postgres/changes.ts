// How processes tell each other to look again: NOTIFY, on a channel named as the schema. PostgreSQL delivers a
// notification when its transaction commits. A payload is a type of change, and for `finished`, ids after it.
import type { Change } from '../contract.js';
import { texts } from './columns.js';
import type { Transaction } from './database.js';

/** A payload must be shorter than 8,000 bytes. */
const MAX_PAYLOAD = 7900;

export interface News {
  work?: boolean;
  definitions?: boolean;
  finished?: readonly string[];
}

export function announce(transaction: Transaction, { work, definitions, finished = [] }: News): void {
  const payloads: string[] = [];
  for (const id of finished) {
    if (payloads.length === 0 || payloads[payloads.length - 1].length + id.length > MAX_PAYLOAD)
      payloads.push('finished');
    payloads[payloads.length - 1] += ` ${id}`;
  }
  if (work) payloads.push('work');
  if (definitions) payloads.push('definitions');
  if (payloads.length === 0) return;
  transaction.write('SELECT pg_notify($1, payload) FROM unnest($2::text[]) payload', [
    transaction.schema,
    texts(payloads),
  ]);
}

/** The changes that `announce` tells the other processes of. */
export function changesOf({ work, definitions, finished = [] }: News): Change[] {
  const changes: Change[] = finished.length > 0 ? [{ type: 'finished', ids: finished }] : [];
  if (work) changes.push({ type: 'work' });
  if (definitions) changes.push({ type: 'definitions' });
  return changes;
}

/** Undefined for a payload that skua did not send. */
export function readPayload(payload: string): Change | undefined {
  const [type, ...ids] = payload.split(' ');
  if (type === 'finished') return { type, ids };
  return type === 'work' || type === 'definitions' ? { type } : undefined;
}

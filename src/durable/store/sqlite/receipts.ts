// Makes a client's write take effect once, however often it is sent: its answer is stored in the same transaction.

import type { Connection } from './driver.js';
import type { Receipt } from './protocol.js';

/** For the last answers to a client that has gone. One that is only stopped may still ask for them. */
const KEEP_MS = 30 * 86_400_000;

/** The keys of one client sort by number. */
function keyOf(client: string, number: number): string {
  return `${client} ${`${number}`.padStart(16, '0')}`;
}

/** Gives the stored answer to this call, or else that of `write`, which must be JSON. */
export function answerOnce(
  connection: Connection,
  now: number,
  number: number,
  { client, oldestOpen }: Receipt,
  write: () => unknown,
): unknown {
  const key = keyOf(client, number);
  const [known] = connection.all<{ answer: string }>('SELECT answer FROM receipts WHERE call = ?', [key]);
  if (known) return JSON.parse(known.answer);
  const answer = write();
  connection.run('DELETE FROM receipts WHERE call >= ? AND call < ?', [keyOf(client, 0), keyOf(client, oldestOpen)]);
  connection.run('INSERT INTO receipts VALUES (?, ?, ?)', [key, now, JSON.stringify(answer)]);
  return answer;
}

export function pruneReceipts(connection: Connection, now: number): void {
  connection.run('DELETE FROM receipts WHERE at < ?', [now - KEEP_MS]);
}

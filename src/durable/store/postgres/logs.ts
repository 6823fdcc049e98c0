// The events that one transaction appends to the logs of the instances that it has locked.
import type { BacklogChange, EventFilter, NewEvent } from '../contract.js';
import { blobs, numbers, texts } from './columns.js';
import type { Transaction, Writer } from './database.js';

/** One that a restart has kept brings its time along. */
type Event = NewEvent & { at?: number };

export class PendingEvents {
  readonly #transaction: Transaction;
  #events: (Event & { id: string; seq: number })[] = [];

  constructor(transaction: Transaction) {
    this.#transaction = transaction;
  }

  add(id: string, seq: number, { type, ref, data, at }: Event): void {
    this.#events.push({ id, seq, type, ref, data, at });
  }

  /** From the stored events and the pending ones. */
  async select(id: string, { after, types }: EventFilter): Promise<Event[]> {
    const stored = await this.#transaction.rows<Event>(
      'SELECT type, ref, data, at FROM events WHERE run_id = $1 AND seq > $2 AND type = ANY ($3::text[]) ORDER BY seq',
      [id, after, texts(types)],
    );
    return [
      ...stored,
      ...this.#events.filter((event) => event.id === id && event.seq > after && types.includes(event.type)),
    ];
  }

  /** Empties a log. */
  clear(id: string): void {
    this.#events = this.#events.filter((event) => event.id !== id);
    this.#transaction.write('DELETE FROM events WHERE run_id = $1 AND seq > 0', [id]);
  }

  changeBacklog(id: string, { remove, add }: BacklogChange): void {
    this.#transaction.write('DELETE FROM events WHERE run_id = $1 AND seq = ANY ($2::float8[]::bigint[])', [
      id,
      numbers(remove),
    ]);
    for (const event of add) this.add(id, event.seq, event);
  }

  /** They are stamped now, after their instances were locked, so that times within a log do not run backwards. */
  insert(writer: Writer): void {
    const events = this.#events;
    if (events.length === 0) return;
    writer.write(
      `INSERT INTO events (run_id, seq, type, ref, data, at)
       SELECT id, seq, type, ref, data, coalesce(at, floor(extract(epoch FROM statement_timestamp()) * 1000))
       FROM unnest($1::text[], $2::float8[], $3::text[], $4::text[], $5::bytea[], $6::float8[]) new (id, seq, type, ref, data, at)`,
      [
        texts(events.map((event) => event.id)),
        numbers(events.map((event) => event.seq)),
        texts(events.map((event) => event.type)),
        texts(events.map((event) => event.ref)),
        blobs(events.map((event) => event.data)),
        numbers(events.map((event) => event.at)),
      ],
    );
  }
}

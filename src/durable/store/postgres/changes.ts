// How processes tell each other to look again: NOTIFY, on a channel named as the schema. PostgreSQL delivers a
// notification when its transaction commits. A payload is a type of change, and for `finished`, ids after it.
import type { Client } from 'pg';
import type { Change } from '../contract.js';
import { texts } from './columns.js';
import type { Database, Session } from './database.js';
import { driverFailure } from './failures.js';

/** A payload must be shorter than 8,000 bytes. */
const MAX_PAYLOAD = 7900;
const RECONNECT_MS = 250;
/** A connection that only listens would never notice that its peer has vanished. */
const PING_MS = 10_000;
const EVERYTHING: readonly Change[] = [{ type: 'work' }, { type: 'finished' }, { type: 'definitions' }];

export async function announce(
  session: Session,
  { work, definitions, finished = [] }: { work?: boolean; definitions?: boolean; finished?: readonly string[] },
): Promise<void> {
  const payloads: string[] = [];
  for (const id of finished) {
    if (payloads.length === 0 || payloads[payloads.length - 1].length + id.length > MAX_PAYLOAD)
      payloads.push('finished');
    payloads[payloads.length - 1] += ` ${id}`;
  }
  if (work) payloads.push('work');
  if (definitions) payloads.push('definitions');
  if (payloads.length === 0) return;
  await session.rows('SELECT pg_notify(current_schema, payload) FROM unnest($1::text[]) payload', [texts(payloads)]);
}

/** Hears what any process announces, on a connection of its own that it keeps open. */
export class ChangeFeed {
  readonly #database: Database;
  readonly #channel: string;
  readonly #listeners = new Set<(change: Change) => void>();
  #client: Client | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(database: Database, channel: string) {
    this.#database = database;
    this.#channel = channel;
  }

  async connect(): Promise<void> {
    const client = this.#database.newClient();
    this.#client = client;
    client.on('notification', ({ payload }) => this.#hear(payload));
    try {
      await client.connect();
      await this.#listen(client);
    } catch (error) {
      client.connection.stream.destroy();
      throw driverFailure(error, this.#database.place);
    }
    (client as Client & { unref(): void }).unref();
    client.once('end', () => this.#later(RECONNECT_MS, () => this.#reconnect()));
    this.#later(PING_MS, () => this.#ping(client));
  }

  watch(listener: (change: Change) => void): () => void {
    const entry = (change: Change): void => listener(change);
    this.#listeners.add(entry);
    return () => void this.#listeners.delete(entry);
  }

  close(): void {
    this.#closed = true;
    this.#listeners.clear();
    clearTimeout(this.#timer);
    void this.#client?.end();
  }

  /** Listening again changes nothing, so this serves as the ping too. */
  async #listen(client: Client): Promise<void> {
    const query = { text: `LISTEN "${this.#channel}"`, query_timeout: PING_MS };
    await client.query(query);
  }

  #ping(client: Client): void {
    this.#listen(client).then(
      () => this.#later(PING_MS, () => this.#ping(client)),
      () => client.connection.stream.destroy(),
    );
  }

  #reconnect(): void {
    this.connect().then(
      () => {
        for (const change of EVERYTHING) this.#emit(change);
      },
      () => this.#later(RECONNECT_MS, () => this.#reconnect()),
    );
  }

  #later(ms: number, step: () => void): void {
    clearTimeout(this.#timer);
    if (!this.#closed) this.#timer = setTimeout(step, ms).unref();
  }

  #hear(payload = ''): void {
    const [type, ...ids] = payload.split(' ');
    if (type === 'finished') this.#emit({ type, ids });
    else if (type === 'work' || type === 'definitions') this.#emit({ type });
  }

  #emit(change: Change): void {
    for (const listener of this.#listeners) listener(change);
  }
}

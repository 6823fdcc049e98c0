// Finds stranded runs, which are unfinished and have no message that will ever be delivered, and gives them one. A message
// can be lost to a hand or a tool that empties pg-boss's table, or to an earlier release that could not read it.
import type { Changeset } from './changeset.js';
import { texts } from './columns.js';
import type { Session } from './database.js';
import { LACKS_MESSAGE } from './queue-reads.js';
import type { Row } from './rows.js';

export type Write = <T>(work: (changes: Changeset) => Promise<T>) => Promise<T>;

interface Page {
  size: number;
  /** The name and the id of its last run. */
  last: [string, string];
  stranded: string[];
}

/** The kinds and states of unfinished runs. Each is one range of the index `runs_listed`. */
const RANGES = [
  ['job', 'pending'],
  ['step', 'pending'],
  ...['pending', 'running', 'waiting', 'parked'].map((state) => ['workflow', state]),
];
const PAGE_SIZE = 2000;
const START: Page['last'] = ['', ''];

/** Locks those of the runs that are stranded, and gives them. */
export async function lockStranded(changes: Changeset, ids: readonly string[]): Promise<Row[]> {
  const stranded = async (among: readonly string[]): Promise<string[]> => {
    const rows = await changes.transaction.rows<{ id: string }>(
      `SELECT id FROM runs WHERE id = ANY ($1::text[]) AND finished_at IS NULL AND ${LACKS_MESSAGE}`,
      [texts(among)],
    );
    return rows.map(({ id }) => id);
  };
  // The first look keeps the lock off runs that an ack may be writing. The second sees what the lock has waited for.
  const suspects = await stranded(ids);
  await changes.lock(suspects);
  return (await stranded(suspects)).flatMap((id) => changes.locked(id) ?? []);
}

export class Repair {
  readonly #session: Session;
  readonly #write: Write;
  #range = 0;
  #after = START;

  constructor(session: Session, write: Write) {
    this.#session = session;
    this.#write = write;
  }

  /** Sends the messages that callers' transactions could not. */
  async sendUnsent(): Promise<void> {
    for (let sent = PAGE_SIZE; sent === PAGE_SIZE; ) {
      const unsent = await this.#session.rows<{ id: string }>('SELECT id FROM runs WHERE unsent ORDER BY id LIMIT $1', [
        PAGE_SIZE,
      ]);
      sent = await this.#enqueue(unsent.map(({ id }) => id));
    }
  }

  /** Goes on through the unfinished runs. It stops after a full page that was sound, so a backlog costs a bounded time. */
  async inspectNext(): Promise<void> {
    for (; this.#range < RANGES.length; this.#range++, this.#after = START) {
      for (let size = PAGE_SIZE; size === PAGE_SIZE; ) {
        const page = await this.#nextPage();
        await this.#enqueue(page.stranded);
        ({ size, last: this.#after } = page);
        if (size === PAGE_SIZE && page.stranded.length === 0) return;
      }
    }
    this.#range = 0;
  }

  async #nextPage(): Promise<Page> {
    const [page] = await this.#session.rows<Page>(
      `WITH page AS MATERIALIZED (
         SELECT name, id, ${LACKS_MESSAGE} AS stranded FROM runs
         WHERE kind = $1 AND state = $2 AND (name, id) > ($3, $4) ORDER BY name, id LIMIT $5
       )
       SELECT count(*) AS size, to_json(max(ARRAY[name, id])) AS last,
              coalesce(json_agg(id) FILTER (WHERE stranded), '[]') AS stranded FROM page`,
      [...RANGES[this.#range], ...this.#after, PAGE_SIZE],
    );
    return { ...page, last: page.last ?? START };
  }

  async #enqueue(ids: readonly string[]): Promise<number> {
    if (ids.length === 0) return 0;
    return this.#write(async (changes) => {
      const rows = await lockStranded(changes, ids);
      for (const row of rows) changes.enqueue(row, row.dueAt ?? 0);
      return rows.length;
    });
  }
}

// The store that many processes share: pg-boss holds the messages, and tables beside it hold everything else.
import { SkuaError } from '../../../api/errors.js';
import { clearTimeout, setTimeout } from '../../../platform/clock.js';
import type {
  Ack,
  Advance,
  Advanced,
  Change,
  Claimed,
  ClaimRequest,
  Definition,
  DefinitionChange,
  Fence,
  NewEvent,
  NewRun,
  PostGuard,
  Retry,
  Run,
  RunQuery,
  Store,
  StoredEvent,
  Summary,
} from '../contract.js';
import { AckBatch } from './acks.js';
import { addForCaller } from './caller.js';
import { announce } from './changes.js';
import { Changeset } from './changeset.js';
import { Claims } from './claims.js';
import * as commands from './commands.js';
import { Database } from './database.js';
import { storeFailure } from './failures.js';
import { ChangeFeed } from './feed.js';
import { newId } from './ids.js';
import { Merger } from './merger.js';
import { migrate } from './migrate.js';
import { loadPeers } from './peers.js';
import { Queue } from './queue.js';
import * as reads from './reads.js';
import { MIN_LEASE_MS, type Settings } from './settings.js';
import { Upkeep } from './upkeep.js';

const MAX_ACK_LINGER_MS = 50;
/** How long `close` tries to hand back its claims. If the database does not answer by then, the leases run out instead. */
const ABANDON_MS = 3000;

export class PostgresStore implements Store {
  readonly shared = true;
  /** From the shortest lease there can be, because a message has the lease of the process that sent it. */
  readonly renewEveryMs = MIN_LEASE_MS / 4;

  readonly #settings: Settings;
  readonly #database: Database;
  readonly #queue: Queue;
  readonly #claims: Claims;
  readonly #feed: ChangeFeed;
  readonly #upkeep: Upkeep;
  readonly #adds = new Merger<NewRun, string>({
    run: (runs) => this.#write((changes) => changes.add(runs, 'refuse')),
    bytesOf: runBytes,
  });
  readonly #acks = new Merger<Advance, Advanced>({
    run: (advances) => this.#advance(advances),
    bytesOf: ({ ack, turn }) => ackBytes(ack) + (turn ? ackBytes(turn) : 0),
    // The more claims are still being worked on, the more acks are about to follow.
    lingerMs: (acks) => Math.min(2 * (this.#claims.count - acks), MAX_ACK_LINGER_MS),
    isPressing: (advance) => this.#claims.isAwaited(advance.ack),
  });
  readonly #posts = new Merger<commands.Post, boolean>({
    run: (posts) => this.#write((changes) => commands.post(changes, posts)),
    bytesOf: ({ events }) => sum(events, eventBytes),
  });
  readonly #gets = new Merger<string, Run | undefined>({ run: (ids) => reads.get(this.#database, ids, false) });
  readonly #logs = new Merger<reads.LogPage, StoredEvent[]>({ run: (pages) => reads.events(this.#database, pages) });
  #databaseName = '';
  #calls = 0;
  #whenIdle: (() => void) | undefined;
  #closing: Promise<void> | undefined;
  #keepAliveTimer: NodeJS.Timeout | undefined;

  static async open(settings: Settings, create: boolean): Promise<PostgresStore> {
    const { driver, boss } = await loadPeers();
    const database = new Database(driver, settings);
    const queue = new Queue(boss, database, settings);
    const store = new PostgresStore(database, queue, settings);
    try {
      store.#databaseName = await migrate(database, queue, settings, create);
      await store.#feed.start();
      return store;
    } catch (error) {
      await store.close();
      throw storeFailure(error);
    }
  }

  private constructor(database: Database, queue: Queue, settings: Settings) {
    this.#settings = settings;
    this.#database = database;
    this.#queue = queue;
    this.#claims = new Claims(database, queue);
    this.#feed = new ChangeFeed(database, settings.schema);
    this.#upkeep = new Upkeep(database, queue, settings, (work) => this.#write(work));
  }

  newId(): string {
    return newId();
  }

  now(): Promise<number> {
    return this.#call(() => reads.now(this.#database));
  }

  add(runs: readonly NewRun[], { client }: { client?: unknown } = {}): Promise<string[]> {
    return this.#call(() => {
      if (client === undefined) return this.#adds.submit(runs);
      this.#upkeep.start();
      const { schema, bossSchema } = this.#settings;
      return addForCaller(client, runs, { schema, bossSchema, database: this.#databaseName, queue: this.#queue });
    });
  }

  claim(request: ClaimRequest): Promise<Claimed> {
    this.#upkeep.start();
    return this.#call(() => this.#claims.take(request));
  }

  renew(claims: readonly Fence[]): Promise<boolean[]> {
    return this.#call(() => this.#claims.renew(claims));
  }

  async ack(acks: readonly Ack[]): Promise<boolean[]> {
    return (await this.advance(acks.map((ack) => ({ ack })))).map(({ held }) => held);
  }

  advance(advances: readonly Advance[]): Promise<Advanced[]> {
    return this.#call(() => this.#acks.submit(advances));
  }

  post(id: string, events: readonly NewEvent[], guard?: PostGuard): Promise<boolean> {
    return this.#call(async () => reads.isStorable(id) && (await this.#posts.submit([{ id, events, guard }]))[0]);
  }

  cancel(id: string): Promise<boolean> {
    return this.#command(id, (changes) => commands.cancel(changes, id));
  }

  revive(id: string, attemptState: Uint8Array, options?: { needsKey: boolean }): Promise<boolean> {
    return this.#command(id, (changes) => commands.revive(changes, id, attemptState, options?.needsKey === true));
  }

  retry(retries: readonly Retry[]): Promise<boolean> {
    const storable = retries.every(({ id }) => reads.isStorable(id));
    return this.#call(async () => storable && this.#write((changes) => commands.retry(changes, retries)));
  }

  pause(task: string, paused: boolean): Promise<boolean> {
    return this.#command(task, (changes) => commands.pause(changes, task, paused));
  }

  discard(id: string): Promise<boolean> {
    return this.#command(id, (changes) => commands.discard(changes, id));
  }

  get(ids: readonly string[], options?: { input?: boolean }): Promise<(Run | undefined)[]> {
    return this.#call(() => (options?.input ? reads.get(this.#database, ids, true) : this.#gets.submit(ids)));
  }

  list(query: RunQuery): Promise<Run[]> {
    return this.#call(() => reads.list(this.#database, query));
  }

  events(id: string, after: number, limit: number): Promise<StoredEvent[]> {
    return this.#call(async () => (reads.isStorable(id) ? (await this.#logs.submit([{ id, after, limit }]))[0] : []));
  }

  definitions(): Promise<Definition[]> {
    return this.#call(() => reads.definitions(this.#database));
  }

  define(change: DefinitionChange): Promise<boolean> {
    return this.#call(() => this.#write((changes) => commands.define(changes, change)));
  }

  summary(): Promise<Summary> {
    return this.#call(() => reads.summary(this.#database));
  }

  prune(olderThanMs: number, limit: number): Promise<number> {
    return this.#call(() =>
      this.#database.transaction((transaction) => commands.prune(transaction, olderThanMs, limit)),
    );
  }

  async backup(): Promise<void> {
    throw new SkuaError('SKUA_INVALID_OPTION', 'backup copies a SQLite store. Copy a PostgreSQL store with pg_dump');
  }

  watch(listener: (change: Change) => void): () => void {
    return this.#feed.watch(listener);
  }

  keepAlive(wanted: boolean): void {
    clearTimeout(this.#keepAliveTimer);
    if (wanted && !this.#closing) this.#keepAliveTimer = setTimeout(() => this.keepAlive(true), 2 ** 30);
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  async #shutDown(): Promise<void> {
    this.keepAlive(false);
    if (this.#calls > 0) await new Promise<void>((resolve) => (this.#whenIdle = resolve));
    const stopping = [this.#feed.close(), this.#upkeep.stop(), this.#queue.stop()];
    const deadline = setTimeout(() => void this.#database.close(), ABANDON_MS);
    await this.#abandonClaims().catch(() => {});
    clearTimeout(deadline);
    // This cancels the chores that are under way, which may be waiting for a lock or for an old snapshot.
    await Promise.all([this.#database.close(), ...stopping]);
  }

  async #abandonClaims(): Promise<void> {
    const held = this.#claims.all();
    if (held.length === 0) return;
    await this.#database.transaction(async (transaction) => {
      await this.#queue.abandon(transaction, held);
      announce(transaction, { work: true });
    }, 'urgent');
  }

  async #call<T>(work: () => Promise<T>): Promise<T> {
    if (this.#closing) throw new SkuaError('SKUA_CLOSED', 'The store is closed');
    this.#calls++;
    try {
      return await work();
    } catch (error) {
      throw storeFailure(error);
    } finally {
      if (--this.#calls === 0) this.#whenIdle?.();
    }
  }

  #command(id: string, command: (changes: Changeset) => Promise<boolean>): Promise<boolean> {
    return this.#call(async () => reads.isStorable(id) && this.#write(command));
  }

  async #write<T>(work: (changes: Changeset) => Promise<T>): Promise<T> {
    this.#upkeep.start();
    const { result, news } = await this.#queue.transaction(async (transaction) => {
      const changes = new Changeset(transaction, this.#queue);
      const result = await work(changes);
      await changes.flush();
      return { result, news: changes.news };
    });
    this.#feed.committed(news);
    return result;
  }

  async #advance(advances: readonly Advance[]): Promise<Advanced[]> {
    const batch = new AckBatch(this.#claims, advances);
    try {
      await this.#write((changes) => batch.apply(changes));
      return batch.committed();
    } finally {
      batch.release();
    }
  }
}

function sum<T>(items: readonly T[] | undefined, bytesOf: (item: T) => number): number {
  return items?.reduce((bytes, item) => bytes + bytesOf(item), 0) ?? 0;
}

function runBytes({ input }: NewRun): number {
  return input.byteLength;
}

function eventBytes({ data }: NewEvent): number {
  return data?.byteLength ?? 0;
}

function ackBytes({ next, attemptState, progress, events, runs }: Omit<Ack, keyof Fence>): number {
  const values = [
    next.to === 'finish' ? next.outcome : undefined,
    next.to === 'restart' ? next.input : undefined,
    attemptState,
    progress,
  ];
  return sum(values, (value) => value?.byteLength ?? 0) + sum(events, eventBytes) + sum(runs, runBytes);
}

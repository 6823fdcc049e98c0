import { SkuaError } from '../../../api/errors.js';
import type {
  Ack,
  Change,
  Claimed,
  ClaimRequest,
  Definition,
  DefinitionChange,
  Fence,
  NewEvent,
  NewRun,
  Run,
  RunQuery,
  Store,
  StoredEvent,
  Summary,
} from '../contract.js';
import { applyAcks } from './acks.js';
import { announce, ChangeFeed } from './changes.js';
import { Changeset } from './changeset.js';
import { Claims } from './claims.js';
import * as commands from './commands.js';
import { Database } from './database.js';
import { storeFailure } from './failures.js';
import { newId } from './ids.js';
import { Merger } from './merger.js';
import { migrate } from './migrate.js';
import { loadPeers } from './peers.js';
import { Queue } from './queue.js';
import * as reads from './reads.js';
import { MIN_LEASE_MS, type Settings } from './settings.js';
import { Upkeep } from './upkeep.js';

const MAX_ACK_LINGER_MS = 50;

/** A store that many processes share: pg-boss holds the messages, and tables beside it hold everything else. */
export class PostgresStore implements Store {
  readonly shared = true;
  /** From the shortest lease there can be, because a message has the lease of the process that sent it. */
  readonly renewEveryMs = MIN_LEASE_MS / 4;

  readonly #database: Database;
  readonly #queue: Queue;
  readonly #claims: Claims;
  readonly #feed: ChangeFeed;
  readonly #upkeep: Upkeep;
  readonly #adds = new Merger<NewRun, string>({
    run: (runs) => this.#write((changes) => commands.add(changes, runs)),
    bytesOf: runBytes,
  });
  readonly #acks = new Merger<Ack, boolean>({
    run: (acks) => this.#ack(acks),
    bytesOf: ackBytes,
    // The more claims are still being worked on, the more acks are about to follow.
    lingerMs: (acks) => Math.min(2 * (this.#claims.count - acks), MAX_ACK_LINGER_MS),
  });
  readonly #posts = new Merger<commands.Post, boolean>({
    run: (posts) => this.#write((changes) => commands.post(changes, posts)),
    bytesOf: ({ events }) => sum(events, eventBytes),
  });
  readonly #gets = new Merger<string, Run | undefined>({ run: (ids) => reads.get(this.#database, ids, false) });
  readonly #logs = new Merger<reads.LogPage, StoredEvent[]>({ run: (pages) => reads.events(this.#database, pages) });
  #calls = 0;
  #whenIdle: (() => void) | undefined;
  #closing: Promise<void> | undefined;
  #anchor: NodeJS.Timeout | undefined;

  static async open(settings: Settings, create: boolean): Promise<PostgresStore> {
    const { driver, Boss } = await loadPeers();
    const database = new Database(driver, settings);
    const queue = new Queue(Boss, database.maintenance, settings);
    const store = new PostgresStore(database, queue, settings);
    try {
      await migrate(database, queue, settings, create);
      await store.#feed.connect();
      return store;
    } catch (error) {
      await store.close();
      throw storeFailure(error);
    }
  }

  private constructor(database: Database, queue: Queue, settings: Settings) {
    this.#database = database;
    this.#queue = queue;
    this.#claims = new Claims(database, queue);
    this.#feed = new ChangeFeed(database, settings.schema);
    this.#upkeep = new Upkeep(database, queue, settings);
  }

  newId(): string {
    return newId();
  }

  now(): Promise<number> {
    return this.#call(() => reads.now(this.#database));
  }

  add(runs: readonly NewRun[]): Promise<string[]> {
    return this.#call(() => this.#adds.submit(runs));
  }

  advance(): Promise<never> {
    return Promise.reject(new SkuaError('SKUA_STORE_FAILED', 'The PostgreSQL store has no advance yet.'));
  }

  retry(): Promise<never> {
    return Promise.reject(new SkuaError('SKUA_STORE_FAILED', 'The PostgreSQL store has no retry yet.'));
  }

  pause(): Promise<never> {
    return Promise.reject(new SkuaError('SKUA_STORE_FAILED', 'The PostgreSQL store has no pause yet.'));
  }

  backup(): Promise<never> {
    return Promise.reject(new SkuaError('SKUA_STORE_FAILED', 'The PostgreSQL store has no backup yet.'));
  }

  claim(request: ClaimRequest): Promise<Claimed> {
    this.#upkeep.start();
    return this.#call(() => this.#claims.take(request));
  }

  renew(claims: readonly Fence[]): Promise<boolean[]> {
    return this.#call(() => this.#claims.renew(claims));
  }

  ack(acks: readonly Ack[]): Promise<boolean[]> {
    return this.#call(() => this.#acks.submit(acks));
  }

  post(id: string, events: readonly NewEvent[]): Promise<boolean> {
    return this.#call(async () => reads.isStorable(id) && (await this.#posts.submit([{ id, events }]))[0]);
  }

  cancel(id: string): Promise<boolean> {
    return this.#command(id, (changes) => commands.cancel(changes, id));
  }

  revive(id: string, ledger: Uint8Array): Promise<boolean> {
    return this.#command(id, (changes) => commands.revive(changes, id, ledger));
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

  watch(listener: (change: Change) => void): () => void {
    return this.#feed.watch(listener);
  }

  keepAlive(wanted: boolean): void {
    clearInterval(this.#anchor);
    if (wanted && !this.#closing) this.#anchor = setInterval(() => {}, 2 ** 30);
  }

  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  async #shutDown(): Promise<void> {
    this.keepAlive(false);
    if (this.#calls > 0) await new Promise<void>((resolve) => (this.#whenIdle = resolve));
    this.#feed.close();
    // If the database cannot be reached, the leases run out instead.
    await this.#abandonClaims().catch(() => {});
    await Promise.all([this.#upkeep.stop(), this.#queue.stop()]);
    await this.#database.close();
  }

  async #abandonClaims(): Promise<void> {
    const held = this.#claims.all();
    if (held.length === 0) return;
    await this.#database.transaction((transaction) =>
      Promise.all([this.#queue.abandon(transaction, held), announce(transaction, { work: true })]),
    );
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

  #write<T>(work: (changes: Changeset) => Promise<T>): Promise<T> {
    this.#upkeep.start();
    return this.#database.transaction(async (transaction) => {
      const changes = new Changeset(transaction, this.#queue);
      const result = await work(changes);
      await changes.flush();
      return result;
    });
  }

  async #ack(acks: readonly Ack[]): Promise<boolean[]> {
    const entries = acks.map((ack) => {
      const held = this.#claims.find(ack);
      return held && { ack, held };
    });
    const known = entries.filter((entry) => entry !== undefined);
    const applied = await this.#write((changes) => applyAcks(changes, this.#claims, known)).finally(() => {
      for (const { held } of known) held.acking = false;
    });
    return entries.map((entry) => {
      if (!entry) return false;
      if (!applied.has(entry) || entry.ack.next.to !== 'hold') this.#claims.forget(entry.ack);
      return applied.has(entry);
    });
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

function ackBytes({ next, ledger, events, runs }: Ack): number {
  const outcome = next.to === 'finish' ? next.outcome : undefined;
  return (outcome?.byteLength ?? 0) + (ledger?.byteLength ?? 0) + sum(events, eventBytes) + sum(runs, runBytes);
}

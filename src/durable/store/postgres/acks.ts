// Applies a batch of acks in one transaction, with the turns and the new claims that `Store.advance` lets them bring.
import type { Ack, Advance, Advanced, Fence, NewRun } from '../contract.js';
import type { Changeset } from './changeset.js';
import type { Claims, Held } from './claims.js';
import { texts } from './columns.js';
import type { Address } from './queue.js';
import { queueFor } from './queue-names.js';
import { hasMessage, pendingRow, type Row } from './rows.js';

/** What an ack or a turn writes. */
type Decision = Omit<Ack, keyof Fence>;

/** An ack whose claim this process remembers. */
interface Entry extends Advance {
  held: Held;
}

/** What the transaction did with an ack whose claim held. */
interface Applied {
  turned: boolean;
  claimed: { run: NewRun; row: Row }[];
  /** The queue that the claimed message was moved to. */
  movedTo?: string;
}

export class AckBatch {
  readonly #claims: Claims;
  /** In the order of the calls. An ack whose claim is known to be over has no entry. */
  readonly #entries: (Entry | undefined)[];
  #applied = new Map<Entry, Applied>();
  #now = 0;

  constructor(claims: Claims, advances: readonly Advance[]) {
    this.#claims = claims;
    this.#entries = advances.map(({ ack, turn, claim }) => {
      const held = claims.find(ack);
      return held && { ack, turn, claim, held };
    });
  }

  /** May be called again, with another transaction, if this one does not commit. */
  async apply(changes: Changeset): Promise<void> {
    const entries = this.#untilEachEnds();
    const instances = await instancesOf(changes, entries);
    // These share a round trip, and the server runs them in this order.
    const [paused, , accepted] = await Promise.all([
      pausedAmong(changes, entries),
      changes.lock(instances),
      this.#fence(changes, entries),
    ]);
    await changes.prepare(accepted.flatMap(({ ack, turn }) => [...(ack.runs ?? []), ...(turn?.runs ?? [])]));
    await takeParentsMessages(changes, accepted);
    this.#now = changes.transaction.now;
    this.#applied = new Map();

    const rows = new Map<Held, Row>();
    for (const entry of accepted) {
      const { ack, turn, held } = entry;
      const row = rows.get(held) ?? changes.locked(held.run.id) ?? pendingRow(held.run, held, this.#now);
      if (ack.next.to === 'hold') rows.set(held, row);
      const parent = turn && ack.next.to === 'finish' ? parentAwaiting(changes, row, turn.lastSeq) : undefined;
      await decide(changes, row, ack, held.wakes);
      if (parent && turn) await decide(changes, parent, turn, parent.wakes);
      const movedTo = ack.next.to === 'hold' && ack.version !== undefined ? move(changes, row) : undefined;
      held.moving ||= movedTo !== undefined;
      this.#applied.set(entry, { turned: parent !== undefined, claimed: [], movedTo });
    }
    // Last, because a later ack of the batch may have withdrawn a step.
    for (const [entry, applied] of this.#applied) {
      if (entry.claim) applied.claimed = claimNew(changes, entry, paused);
    }
  }

  /** Brings this process's memory of its claims up to date, and gives the answers. */
  committed(): Advanced[] {
    return this.#entries.map((entry) => {
      const applied = entry && this.#applied.get(entry);
      if (entry && (!applied || entry.ack.next.to !== 'hold')) this.#claims.forget(entry.ack);
      if (!applied) return { held: false, turned: false, claims: [] };
      if (applied.movedTo) entry.held.queue = applied.movedTo;
      const claims = applied.claimed.map(({ run, row }) => this.#claims.holdNew(run, row as Row & Address, this.#now));
      return { held: true, turned: applied.turned, claims };
    });
  }

  /** The batch is over, whether or not it has committed. */
  release(): void {
    for (const entry of this.#entries) if (entry) entry.held.moving = false;
  }

  /** The entries, without those that follow the end of their claim. */
  #untilEachEnds(): Entry[] {
    const ended = new Set<Held>();
    return this.#entries.filter((entry): entry is Entry => {
      if (!entry || ended.has(entry.held)) return false;
      if (entry.ack.next.to !== 'hold') ended.add(entry.held);
      return true;
    });
  }

  /** Has pg-boss judge each claim, and gives the entries whose claims it still honours. */
  async #fence({ queue, transaction }: Changeset, entries: readonly Entry[]): Promise<Entry[]> {
    const ending = new Set(entries.filter(({ ack }) => ack.next.to !== 'hold').map(({ held }) => held));
    const all = entries.map(({ held }) => held);
    const [touched, deleted] = await Promise.all([
      queue.touch(
        transaction,
        all.filter((held) => !ending.has(held)),
      ),
      queue.ack(transaction, [...ending]),
      transaction.begun,
    ]);
    return entries.filter(({ held }) => (ending.has(held) ? deleted : touched).has(held.message));
  }
}

/** The instances that the acks may write to. */
async function instancesOf(changes: Changeset, entries: readonly Entry[]): Promise<string[]> {
  const instances = new Set<string>();
  const finishingParents: string[] = [];
  for (const { ack, turn, held } of entries) {
    const { id, kind, parentId } = held.run;
    if (kind === 'workflow') instances.add(id);
    if (ack.next.to === 'finish' && parentId !== null) instances.add(parentId);
    if (turn?.next.to === 'finish' && parentId !== null) finishingParents.push(parentId);
    for (const post of ack.posts ?? []) instances.add(post.id);
    for (const post of turn?.posts ?? []) instances.add(post.id);
  }
  if (finishingParents.length > 0) {
    for (const { parentId } of await changes.peek(finishingParents)) if (parentId !== null) instances.add(parentId);
  }
  return [...instances];
}

/** The paused tasks among those of the new runs that this process wants to claim. */
async function pausedAmong({ transaction }: Changeset, entries: readonly Entry[]): Promise<Set<string>> {
  const names = entries.flatMap((entry) => wantedRuns(entry).map(({ name }) => name));
  if (names.length === 0) return new Set();
  const paused = await transaction.rows<{ name: string }>(
    'SELECT name FROM paused_tasks WHERE name = ANY ($1::text[])',
    [texts([...new Set(names)])],
  );
  return new Set(paused.map(({ name }) => name));
}

function wantedRuns({ ack, turn, claim }: Entry): NewRun[] {
  if (!claim) return [];
  const wanted = new Set(claim);
  return [...(ack.runs ?? []), ...(turn?.runs ?? [])].filter(({ id }) => wanted.has(id));
}

/** An instance with a timer has a message. Taking that back shows that nobody has claimed it, and keeps them from it. */
async function takeParentsMessages(changes: Changeset, entries: readonly Entry[]): Promise<void> {
  const parents = new Set(entries.flatMap(({ turn, held }) => (turn && changes.locked(held.run.parentId)) || []));
  const timed = [...parents].filter(hasMessage);
  const removed = await changes.queue.removeUndelivered(changes.transaction, timed);
  for (const parent of timed) if (removed.has(parent.message)) changes.enqueue(parent, parent.dueAt as number);
}

/** A step's parent, if it stands as it did when its turn was decided. */
function parentAwaiting(changes: Changeset, step: Row, lastSeq: number): Row | undefined {
  const parent = changes.parentOf(step);
  const unclaimed = parent && (parent.message === null || changes.isUnsent(parent));
  return unclaimed && parent.state === 'running' && parent.lastSeq === lastSeq ? parent : undefined;
}

/** `wakesSeen` is how often an instance had been woken when its turn began. */
async function decide(changes: Changeset, row: Row, decision: Decision, wakesSeen: number): Promise<void> {
  const { next, events = [] } = decision;
  const { now } = changes.transaction;
  for (const counter of decision.count ?? []) changes.count(counter);
  if (next.to !== 'restart') changes.append(row, events);
  for (const run of decision.runs ?? []) changes.create(run);
  if (decision.withdraw?.length) await withdraw(changes, decision.withdraw);
  for (const { id, event } of decision.posts ?? []) changes.post(id, [event]);
  if (next.to === 'restart') await changes.restart(row, next, events);
  row.attemptState = decision.attemptState ?? row.attemptState;
  row.progress = decision.progress ?? row.progress;
  row.version = decision.version ?? row.version;

  switch (next.to) {
    case 'hold':
      break;
    case 'requeue':
      row.state = 'pending';
      changes.enqueue(row, next.at ?? now, next.at === undefined);
      break;
    case 'suspend': {
      row.state = next.state;
      const dueAt = row.wakes > wakesSeen ? now : next.at;
      if (dueAt === undefined) changes.dequeue(row);
      else changes.enqueue(row, dueAt);
      break;
    }
    case 'restart':
      row.state = 'running';
      changes.enqueue(row, now);
      break;
    case 'finish':
      changes.finish(row, next.state, next.outcome, next.dead);
      break;
  }
}

/** Cancels those of the steps that no process has ever claimed. */
async function withdraw(changes: Changeset, ids: readonly string[]): Promise<void> {
  const stored = (await changes.peek(ids))
    .filter(hasMessage)
    .filter((row) => row.kind === 'step' && !row.hasAttemptState);
  const removed = await changes.queue.removeUndelivered(changes.transaction, stored);
  const unstarted = new Map<string, Row>(
    stored.filter(({ message }) => removed.has(message)).map((row) => [row.id, row]),
  );
  await changes.lock(
    [...unstarted.values()].flatMap(({ parentId }) => (changes.locked(parentId) ? [] : (parentId ?? []))),
  );
  for (const id of new Set(ids)) {
    const created = changes.locked(id);
    const step = created?.kind === 'step' && changes.isUnsent(created) ? created : unstarted.get(id);
    if (step) changes.finish(step, 'cancelled');
  }
}

/** Should the claim of an instance that was just pinned be lost, only a process with that version may have it next. */
function move({ queue, transaction }: Changeset, row: Row): string {
  const to = queueFor(row.queue, row, 0);
  if (to !== row.queue) queue.move(transaction, row as Address, to);
  row.queue = to;
  return to;
}

/** Claims those of the wanted runs that were created, and that nothing holds back. */
function claimNew(changes: Changeset, entry: Entry, paused: ReadonlySet<string>): Applied['claimed'] {
  return wantedRuns(entry).flatMap((run) => {
    const row = changes.locked(run.id);
    if (row?.kind !== 'step' || row.dueAt !== changes.transaction.now || run.limit || paused.has(run.name)) return [];
    changes.claim(row);
    return { run, row };
  });
}

import type { Ack } from '../contract.js';
import { type Changeset, hasMessage, pendingRow, type Row } from './changeset.js';
import type { Claims, Held } from './claims.js';

export interface HeldAck {
  ack: Ack;
  held: Held;
}

/** Applies, in order, the acks whose claims pg-boss still honours, and gives those. */
export async function applyAcks(changes: Changeset, claims: Claims, acks: readonly HeldAck[]): Promise<Set<HeldAck>> {
  const accepted = await fence(changes, claims, acks);
  await changes.create(accepted.flatMap(({ ack }) => ack.runs ?? []));
  const withdrawn = await takeUnstarted(
    changes,
    accepted.flatMap(({ ack }) => ack.withdraw ?? []),
  );

  const rows = new Map<Held, Row>();
  for (const { ack, held } of accepted) {
    const row = rows.get(held) ?? changes.locked(held.run.id) ?? pendingRow(held.run, held, changes.transaction.now);
    rows.set(held, row);
    if (ack.ledger) row.ledger = ack.ledger;
    changes.save(row);
    for (const counter of ack.count ?? []) changes.count(counter);
    if (ack.events) changes.append(row, ack.events);
    for (const id of ack.withdraw ?? []) {
      const step = withdrawn.get(id);
      if (step && withdrawn.delete(id)) changes.finish(step, 'cancelled');
    }
    for (const { id, event } of ack.posts ?? []) changes.post(id, [event]);
    advance(changes, row, ack, held);
  }
  return new Set(accepted);
}

/** Locks the instances that the acks will write to, then has pg-boss judge each claim. */
async function fence(changes: Changeset, claims: Claims, acks: readonly HeldAck[]): Promise<HeldAck[]> {
  const instances = new Set<string>();
  const ending = new Set<Held>();
  const inOrder: HeldAck[] = [];
  for (const entry of acks) {
    const { ack, held } = entry;
    if (ending.has(held)) continue;
    inOrder.push(entry);
    if (ack.next.to !== 'hold') ending.add(held);
    if (held.run.kind === 'workflow') instances.add(held.run.id);
    if (ack.next.to === 'finish' && held.run.parentId !== null) instances.add(held.run.parentId);
    for (const { id } of ack.posts ?? []) instances.add(id);
  }
  const holding = inOrder.map(({ held }) => held).filter((held) => !ending.has(held));
  const { queue, transaction } = changes;
  // Renewals go on while this waits, which may be for a paused process.
  await changes.lock([...instances]);
  await claims.reserve(inOrder.map(({ held }) => held));
  const [touched, deleted] = await Promise.all([
    queue.touch(transaction, holding),
    queue.ack(transaction, [...ending]),
  ]);
  return inOrder.filter(({ held }) => (ending.has(held) ? deleted : touched).has(held.message));
}

/** Takes the messages of those steps that no process has ever claimed, and gives the steps. */
async function takeUnstarted(changes: Changeset, ids: readonly string[]): Promise<Map<string, Row>> {
  if (ids.length === 0) return new Map();
  const { queue, transaction } = changes;
  const stored = (await changes.peek(ids)).filter(hasMessage).filter((row) => row.kind === 'step' && !row.hasLedger);
  const removed = await queue.removeUndelivered(transaction, stored);
  const steps = stored.filter((step) => removed.has(step.message) || changes.isUnsent(step));
  await changes.lock(
    steps.flatMap(({ parentId }) => (parentId === null || changes.locked(parentId) ? [] : [parentId])),
  );
  return new Map(steps.map((step) => [step.id, step]));
}

function advance(changes: Changeset, row: Row, { next }: Ack, held: Held): void {
  const { now } = changes.transaction;
  switch (next.to) {
    case 'hold':
      break;
    case 'requeue':
      row.state = 'pending';
      changes.enqueue(row, next.at ?? now, next.at === undefined);
      break;
    case 'suspend': {
      row.state = next.state;
      const dueAt = row.wakes > held.wakes ? now : next.at;
      if (dueAt === undefined) changes.dequeue(row);
      else changes.enqueue(row, dueAt);
      break;
    }
    case 'finish':
      changes.finish(row, next.state, next.outcome, next.dead);
      break;
  }
}

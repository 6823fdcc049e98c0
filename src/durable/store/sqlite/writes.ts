// The contract's methods that change a store, within one transaction.

import type {
  Ack,
  Advance,
  Advanced,
  Claim,
  DefinitionChange,
  NewEvent,
  NewRun,
  PostGuard,
  Retry,
} from '../contract.js';
import { keyIsHeld } from '../held-key.js';
import type { Claims } from './claims.js';
import type { Connection } from './driver.js';
import { rowOf } from './ids.js';
import { Logs } from './logs.js';
import { COMPLETED, FAILED, HEAD_COLUMNS, type Head, JOB, PENDING, RUNNING, STEP, WORKFLOW } from './rows.js';
import { dueOf, Runs, type RunsParts } from './runs.js';
import { STATES } from './schema.js';
import type { Transaction } from './transaction.js';

/** What an ack writes, whether a claim allows it or a turn's `lastSeq`. */
type Decision = Omit<Ack, 'id' | 'token'>;

/** The new steps that a caller would run at once, and the claims that it gets. */
interface Starts {
  wanted: ReadonlySet<string>;
  claims: Claim[];
}

export class Writes {
  readonly #connection: Connection;
  readonly #tag: string;
  readonly #claims: Claims;
  readonly #transaction: Transaction;
  readonly #logs: Logs;
  readonly #runs: Runs;

  constructor(parts: Omit<RunsParts, 'logs'>) {
    this.#connection = parts.connection;
    this.#tag = parts.tag;
    this.#claims = parts.claims;
    this.#transaction = parts.transaction;
    this.#logs = new Logs(parts.connection, parts.transaction.now);
    this.#runs = new Runs({ ...parts, logs: this.#logs });
  }

  add(run: NewRun): string {
    return this.#runs.add(run, 'refuse');
  }

  ack(ack: Ack): boolean {
    const held = this.#claims.holding(ack);
    if (held) this.#apply(held, ack);
    return held !== undefined;
  }

  advance({ ack, turn, claim = [] }: Advance): Advanced {
    const held = this.#claims.holding(ack);
    if (!held) return { held: false, turned: false, claims: [] };
    const parent = turn && ack.next.to === 'finish' ? this.#runs.parentOf(held) : undefined;
    const turned =
      parent?.state === RUNNING && !this.#claims.on(parent.id) && this.#logs.lastSeq(parent.id) === turn?.lastSeq;
    const starts: Starts = { wanted: new Set(claim), claims: [] };
    this.#apply(held, ack, starts, turned ? parent : undefined);
    if (turned) this.#apply(parent, turn, starts);
    return { held: true, turned, claims: starts.claims };
  }

  post(id: string, events: readonly NewEvent[], guard?: PostGuard): boolean {
    const instance = this.#runs.find(id, `kind = ${WORKFLOW} AND state < ${COMPLETED}`);
    if (!instance) return false;
    if (guard && (guard.generation !== (instance.generation ?? 0) || this.#logs.has(instance.id, guard))) return false;
    this.#runs.post(instance.id, events);
    return true;
  }

  cancel(id: string): boolean {
    const job = this.#runs.find(id, `kind = ${JOB} AND state < ${COMPLETED}`);
    if (job) this.#cancel(job);
    return job !== undefined;
  }

  revive(id: string, attemptState: Uint8Array, needsKey: boolean): boolean {
    const letter = this.#runs.find(id, 'dead = 1');
    if (!letter) return false;
    const rival = this.#runs.rivalOf(letter);
    if (rival && needsKey) return false;
    this.#runs.reopen(letter, attemptState, rival);
    return true;
  }

  retry(retries: readonly Retry[]): boolean {
    const runs = retries.flatMap(({ id, lastSeq }) => {
      const run = this.#runs.find(id, `kind != ${STEP} AND state = ${FAILED}`);
      return run && (lastSeq === undefined || lastSeq === this.#logs.lastSeq(run.id)) ? run : [];
    });
    if (runs.length < retries.length) return false;
    for (const [index, { id, attemptState = null, events = [] }] of retries.entries()) {
      const rival = this.#runs.rivalOf(runs[index]);
      if (rival) throw keyIsHeld(id, rival);
      if (runs[index].kind === WORKFLOW) this.#logs.append(runs[index].id, events);
      this.#runs.reopen(runs[index], attemptState);
    }
    return true;
  }

  discard(id: string): boolean {
    const letter = this.#runs.find(id, 'dead = 1');
    if (!letter) return false;
    if (letter.kind === STEP) {
      this.#runs.delete([letter]);
      this.#runs.tellParent(letter, 'discarded', undefined);
    } else {
      this.#connection.run('UPDATE runs SET dead = 0 WHERE id = ?', [letter.id]);
    }
    return true;
  }

  pause(task: string, paused: boolean): boolean {
    const sql = paused ? 'INSERT OR IGNORE INTO paused_tasks VALUES (?)' : 'DELETE FROM paused_tasks WHERE name = ?';
    if (this.#connection.run(sql, [task]) === 0) return false;
    this.#transaction.changedDefinitions = true;
    this.#transaction.madeWork ||= !paused;
    return true;
  }

  define({ name, version, value, runs = [] }: DefinitionChange): boolean {
    const connection = this.#connection;
    const [current] = connection.all<{ version: number }>('SELECT version FROM definitions WHERE name = ?', [name]);
    if ((current?.version ?? 0) !== version) return false;
    if (value) {
      connection.run('UPDATE store SET last_version = last_version + 1', []);
      connection.run('REPLACE INTO definitions SELECT ?, last_version, ? FROM store', [name, value]);
    } else {
      connection.run('DELETE FROM definitions WHERE name = ?', [name]);
    }
    for (const run of runs) this.#runs.add(run, 'adopt');
    this.#transaction.changedDefinitions = true;
    return true;
  }

  prune(olderThanMs: number, limit: number): number {
    const { now } = this.#transaction;
    const old = this.#connection.all<Head>(
      `SELECT ${HEAD_COLUMNS} FROM runs INDEXED BY runs_finished
       WHERE finished_at <= ? AND dead = 0 AND coalesce(key_until, 0) <= ? LIMIT ?`,
      [now - olderThanMs, now, limit],
    );
    this.#runs.delete(old);
    return old.length;
  }

  /** `turningParent` has its turn in this transaction, and so need not be woken. */
  #apply(run: Head, decision: Decision, starts?: Starts, turningParent?: Head): void {
    const { next, events = [], attemptState = null } = decision;
    const { now } = this.#transaction;
    for (const counter of decision.count ?? []) this.#transaction.raise(counter);
    if (next.to !== 'restart') this.#logs.append(run.id, events);
    for (const added of decision.runs ?? []) {
      if (starts?.wanted.has(added.id) && this.#mayStart(added, decision)) {
        const claim = this.#runs.addClaimed(added);
        if (claim) starts.claims.push(claim);
      } else {
        this.#runs.add(added, 'adopt');
      }
    }
    let woken = false;
    for (const id of decision.withdraw ?? []) {
      const step = this.#runs.find(id, `kind = ${STEP} AND state = ${PENDING} AND ledger IS NULL AND lost = 0`);
      if (step) this.#cancel(step);
      woken ||= step?.parent_id === run.id;
    }
    for (const { id, event } of decision.posts ?? []) {
      if (this.post(id, [event]) && rowOf(id, this.#tag) === run.id) woken = true;
    }
    if (next.to === 'restart') {
      this.#logs.restart(run.id, events, next);
      this.#runs.restart(run, next);
    } else if (next.to === 'finish') {
      this.#runs.finish(run, next, attemptState);
      if (!turningParent) this.#runs.tellParent(run, next.state, next.outcome);
      else this.#logs.append(turningParent.id, [{ type: next.state, ref: run.parent_ref ?? '', data: next.outcome }]);
    } else if (next.to !== 'hold') {
      const at = woken || this.#claims.on(run.id)?.woken ? now : (next.at ?? null);
      this.#runs.release(run, next.to === 'requeue' ? PENDING : STATES.indexOf(next.state), at, attemptState);
    }
    const { progress = null, version = null } = decision;
    const attemptStateLeft = next.to === 'hold' || next.to === 'restart' ? attemptState : null;
    if (!attemptStateLeft && !progress && version === null) return;
    this.#connection.run(
      `UPDATE runs SET ledger = coalesce(?, ledger), progress = coalesce(?, progress), version = coalesce(?, version)
       WHERE id = ?`,
      [attemptStateLeft, progress, version, run.id],
    );
  }

  #cancel(run: Head): void {
    this.#runs.finish(run, { to: 'finish', state: 'cancelled' }, null);
    this.#runs.tellParent(run, 'cancelled', undefined);
  }

  #mayStart(run: NewRun, { withdraw }: Decision): boolean {
    const { now } = this.#transaction;
    if (run.kind !== 'step' || run.limit || dueOf(run, now) > now || withdraw?.includes(run.id)) return false;
    return this.#connection.all('SELECT 1 FROM paused_tasks WHERE name = ?', [run.name]).length === 0;
  }
}

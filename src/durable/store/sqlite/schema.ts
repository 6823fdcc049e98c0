// The tables of a store's file, as the migrations that build them, and the numbers that stand for words in them.

import type { RunKind, RunState } from '../contract.js';

/** "skua" in ASCII, in the header field that SQLite keeps for the purpose. */
export const APPLICATION_ID = 0x736b7561;

/** Kinds and states are stored as their positions here, so these lists may only grow. */
export const KINDS: readonly RunKind[] = ['job', 'step', 'workflow'];
export const STATES: readonly RunState[] = [
  'pending',
  'running',
  'waiting',
  'parked',
  'completed',
  'failed',
  'cancelled',
];

/** The values of `claimed`. A message that is held back has left the index of due messages for a queue of its own. */
export const READY = 0;
export const CLAIMED = 1;
export const HELD_BY_LIMIT = 2;
export const HELD_BY_AFFINITY = 3;

/** `key_until` of a run that holds its key for as long as it is unfinished. */
export const UNTIL_FINISHED = Number.MAX_SAFE_INTEGER;

/** Entry n takes a store from version n to n + 1, in one transaction. A released entry is never edited. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE store (
    tag        TEXT NOT NULL,    -- ends every id, so that idempotency keys differ between stores
    created_at INTEGER NOT NULL,
    last_id    INTEGER NOT NULL, -- outlives pruning, so that a clock set back repeats no id
    last_version INTEGER NOT NULL
  );

  CREATE TABLE runs (
    id          INTEGER PRIMARY KEY,
    kind        INTEGER NOT NULL,
    name        TEXT NOT NULL,
    state       INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    finished_at INTEGER,
    dead        INTEGER NOT NULL DEFAULT 0,
    -- The message: there is one while due is set.
    due         INTEGER,
    grp         TEXT NOT NULL,
    rank        INTEGER NOT NULL, -- the priority negated, so that one ascending index gives the claim order
    claimed     INTEGER NOT NULL DEFAULT 0,
    lost        INTEGER NOT NULL DEFAULT 0,
    key         TEXT,
    keep_key_ms INTEGER,
    key_until   INTEGER,
    parent_id   INTEGER,
    parent_ref  TEXT,
    options     BLOB,
    input       BLOB,             -- NULL when it is in large_inputs
    ledger      BLOB,
    outcome     BLOB
  );
  CREATE INDEX runs_by_state ON runs (kind, name, state);
  CREATE INDEX runs_due      ON runs (kind, name, grp, rank, due) WHERE due IS NOT NULL AND claimed = 0;
  CREATE INDEX runs_claimed  ON runs (claimed) WHERE claimed = 1;
  CREATE INDEX runs_by_key   ON runs (key, kind, name, key_until) WHERE key IS NOT NULL;
  CREATE INDEX runs_finished ON runs (finished_at) WHERE finished_at IS NOT NULL AND dead = 0;
  CREATE INDEX runs_dead     ON runs (dead) WHERE dead = 1;

  -- SQLite rewrites a whole row to change one column, so what is large and constant lives apart.
  CREATE TABLE large_inputs (id INTEGER PRIMARY KEY, input BLOB NOT NULL);

  CREATE TABLE events (
    run_id INTEGER NOT NULL,
    seq    INTEGER NOT NULL,
    at     INTEGER NOT NULL,
    type   TEXT NOT NULL,
    ref    TEXT NOT NULL,
    data   BLOB,
    PRIMARY KEY (run_id, seq)
  );

  CREATE TABLE definitions (name TEXT PRIMARY KEY, version INTEGER NOT NULL, value BLOB NOT NULL);

  CREATE TABLE run_counts (
    kind INTEGER, name TEXT, state INTEGER, count INTEGER NOT NULL, PRIMARY KEY (kind, name, state)
  ) WITHOUT ROWID;

  CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL, at INTEGER NOT NULL) WITHOUT ROWID;

  INSERT INTO store VALUES (lower(hex(randomblob(5))), CAST(unixepoch('subsec') * 1000 AS INTEGER), 0, 0);
  `,
  `
  ALTER TABLE runs ADD COLUMN version INTEGER;
  ALTER TABLE runs ADD COLUMN generation INTEGER;        -- NULL stands for 0, here and in the next column
  ALTER TABLE runs ADD COLUMN parent_generation INTEGER;
  ALTER TABLE runs ADD COLUMN progress BLOB;
  ALTER TABLE runs ADD COLUMN affinity TEXT;
  ALTER TABLE runs ADD COLUMN limit_key TEXT;            -- all unfinished runs with one key have the same two numbers
  ALTER TABLE runs ADD COLUMN concurrency INTEGER;
  ALTER TABLE runs ADD COLUMN per_second REAL;

  -- From this version on, claimed is 2 or 3 for a message that its limit or its affinity has held back.
  DROP INDEX runs_due;
  DROP INDEX runs_dead;
  DROP INDEX runs_claimed;
  -- A job or a step is claimed while it is running, so only instances need this.
  CREATE INDEX runs_claimed ON runs (claimed) WHERE claimed = 1 AND kind = 2;
  CREATE INDEX runs_due  ON runs (kind, name, grp, version, rank, due) WHERE due IS NOT NULL AND claimed = 0;
  CREATE INDEX runs_dead ON runs (kind, name) WHERE dead = 1;
  CREATE INDEX runs_by_version ON runs (name, version) WHERE version IS NOT NULL AND finished_at IS NULL;
  CREATE INDEX runs_by_limit ON runs (limit_key, claimed, kind, name, grp, rank, due)
    WHERE limit_key IS NOT NULL AND finished_at IS NULL;
  CREATE INDEX runs_by_affinity ON runs (affinity, limit_key, claimed, kind, name, grp, rank, due)
    WHERE affinity IS NOT NULL AND finished_at IS NULL;

  CREATE TABLE rates (key TEXT PRIMARY KEY, next_at REAL NOT NULL) WITHOUT ROWID;
  CREATE TABLE paused_tasks (name TEXT PRIMARY KEY) WITHOUT ROWID;

  -- The answers to clients' recent writes, so that a call that is sent again takes effect once.
  CREATE TABLE receipts (call TEXT PRIMARY KEY, at INTEGER NOT NULL, answer TEXT NOT NULL);
  CREATE INDEX receipts_by_age ON receipts (at);
  `,
];

export const SCHEMA_VERSION = MIGRATIONS.length;

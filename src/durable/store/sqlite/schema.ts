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
];

export const SCHEMA_VERSION = MIGRATIONS.length;

/**
 * skua's tables. Entry N takes the schema from version N to N + 1; a released entry never changes. Times are
 * milliseconds since 1970 by the database's clock.
 */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE skua_store (
    version int NOT NULL,
    created_at bigint NOT NULL
  );
  INSERT INTO skua_store VALUES (0, floor(extract(epoch FROM now()) * 1000));

  -- A claim does not write here: a run is shown as running while it is 'pending' and pg-boss has started its message.
  CREATE TABLE runs (
    id text COLLATE "C" PRIMARY KEY,
    kind text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    dead bool NOT NULL DEFAULT false,
    priority smallint NOT NULL,
    group_name text,
    key text COLLATE "C",
    keep_key_ms float8,
    parent_id text COLLATE "C",
    parent_ref text,
    created_at bigint NOT NULL,
    finished_at bigint,
    -- Its queue in pg-boss, the id of its job there, and when that is due.
    queue text NOT NULL,
    message uuid,
    due_at bigint,
    -- For an instance: the length of its log, and how often it has been woken.
    last_seq bigint NOT NULL DEFAULT 0,
    wakes bigint NOT NULL DEFAULT 0,
    input bytea NOT NULL,
    options bytea,
    ledger bytea,
    outcome bytea
  );
  CREATE INDEX runs_listed ON runs (kind, state, name, id);
  CREATE INDEX runs_keyed ON runs (left(key, 200), id) WHERE key IS NOT NULL;
  CREATE INDEX runs_dead ON runs (id) WHERE dead;
  CREATE INDEX runs_finished ON runs (finished_at) WHERE finished_at IS NOT NULL AND NOT dead;

  CREATE TABLE events (
    run_id text COLLATE "C",
    seq bigint,
    at bigint NOT NULL,
    type text NOT NULL,
    ref text NOT NULL,
    data bytea,
    PRIMARY KEY (run_id, seq)
  );

  -- Who holds each idempotency key. The digest covers kind, name and key. There is no expiry while the run is open.
  CREATE TABLE keys (
    digest text COLLATE "C" PRIMARY KEY,
    run_id text COLLATE "C" NOT NULL,
    expires_at float8
  );
  CREATE INDEX keys_held ON keys (run_id);

  CREATE SEQUENCE definition_versions;
  CREATE TABLE definitions (
    name text COLLATE "C" PRIMARY KEY,
    version bigint NOT NULL DEFAULT nextval('definition_versions'),
    value bytea NOT NULL
  );

  -- These two hold amounts to be summed. Writers only append, so none waits for another's row; upkeep folds the rows.
  CREATE TABLE counters (
    name text COLLATE "C" NOT NULL,
    amount bigint NOT NULL,
    at bigint NOT NULL
  );
  CREATE TABLE tallies (
    kind text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    state text COLLATE "C" NOT NULL,
    dead bool NOT NULL,
    amount bigint NOT NULL
  );

  CREATE FUNCTION tally_runs() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
  BEGIN
    IF TG_OP = 'INSERT' THEN
      INSERT INTO tallies SELECT kind, name, state, dead, count(*) FROM new_runs GROUP BY 1, 2, 3, 4;
    ELSIF TG_OP = 'DELETE' THEN
      INSERT INTO tallies SELECT kind, name, state, dead, -count(*) FROM old_runs GROUP BY 1, 2, 3, 4;
    ELSE
      INSERT INTO tallies
      SELECT kind, name, state, dead, sum(amount) FROM (
        SELECT kind, name, state, dead, 1 AS amount FROM new_runs
        UNION ALL SELECT kind, name, state, dead, -1 FROM old_runs
      ) moves GROUP BY 1, 2, 3, 4 HAVING sum(amount) <> 0;
    END IF;
    RETURN NULL;
  END $$;
  CREATE TRIGGER tally_inserts AFTER INSERT ON runs REFERENCING NEW TABLE AS new_runs
    FOR EACH STATEMENT EXECUTE FUNCTION tally_runs();
  CREATE TRIGGER tally_updates AFTER UPDATE ON runs REFERENCING OLD TABLE AS old_runs NEW TABLE AS new_runs
    FOR EACH STATEMENT EXECUTE FUNCTION tally_runs();
  CREATE TRIGGER tally_deletes AFTER DELETE ON runs REFERENCING OLD TABLE AS old_runs
    FOR EACH STATEMENT EXECUTE FUNCTION tally_runs();
  `,
];

-- One row. A release older than this refuses the store, and every release refuses one that moved.
CREATE TABLE dq_store (oldest_release TEXT NOT NULL, moved_to TEXT);
INSERT INTO dq_store VALUES ('0.1.0', NULL);

-- Every revision of the mappings, as JSON. Never pruned.
CREATE TABLE dq_mappings (
  revision   BIGINT PRIMARY KEY,
  time       TEXT NOT NULL,
  actor      TEXT NOT NULL,
  difference TEXT NOT NULL,
  mappings   TEXT NOT NULL
);

-- The chain. The last row of each commit is signed; the row of an outcome names its start.
-- `landmark` is the type of a rare event that must be found without reading the whole log.
CREATE TABLE dq_audit_events (
  seq        BIGINT PRIMARY KEY,
  prev       TEXT NOT NULL,
  hash       TEXT NOT NULL,
  public_key TEXT,
  signature  TEXT,
  start_seq  BIGINT,
  landmark   TEXT,
  event      TEXT NOT NULL
);
CREATE INDEX dq_audit_events_by_landmark ON dq_audit_events (landmark, seq) WHERE landmark IS NOT NULL;

-- The search columns, derived from the events. `seq` is that of a query's first event.
CREATE TABLE dq_audit_queries (
  seq        BIGINT PRIMARY KEY,
  query_id   TEXT NOT NULL,
  time_us    BIGINT NOT NULL,
  subject    TEXT NOT NULL,
  email      TEXT,
  source     TEXT,
  role       TEXT,
  session    TEXT,
  outcome    TEXT NOT NULL,
  finish_seq BIGINT
);
CREATE INDEX dq_audit_queries_by_id      ON dq_audit_queries (query_id);
CREATE INDEX dq_audit_queries_by_time    ON dq_audit_queries (time_us, seq);
CREATE INDEX dq_audit_queries_by_subject ON dq_audit_queries (subject, time_us, seq);
CREATE INDEX dq_audit_queries_by_email   ON dq_audit_queries (email, time_us, seq) WHERE email IS NOT NULL;
CREATE INDEX dq_audit_queries_by_source  ON dq_audit_queries (source, time_us, seq);
CREATE INDEX dq_audit_queries_by_role    ON dq_audit_queries (role, time_us, seq);
CREATE INDEX dq_audit_queries_by_session ON dq_audit_queries (session, time_us, seq) WHERE session IS NOT NULL;
CREATE INDEX dq_audit_queries_by_outcome ON dq_audit_queries (outcome, time_us, seq);

CREATE TABLE dq_audit_tables (
  seq     BIGINT NOT NULL,
  name    TEXT NOT NULL,
  time_us BIGINT NOT NULL,
  PRIMARY KEY (seq, name)
);
CREATE INDEX dq_audit_tables_by_name ON dq_audit_tables (name, time_us, seq);

-- What a writer must know before it extends the chain.
CREATE VIEW dq_tip AS
SELECT coalesce(e.seq, 0) AS seq, e.hash, e.public_key, e.signature, s.oldest_release, s.moved_to,
  (SELECT coalesce(max(revision), 0) FROM dq_mappings) AS revision
FROM dq_store s LEFT JOIN dq_audit_events e ON e.seq = (SELECT max(seq) FROM dq_audit_events);

-- Takes the chain's lock until the transaction ends, and gives the tip as it is then.
CREATE FUNCTION dq_lock() RETURNS SETOF dq_tip LANGUAGE plpgsql AS $$
BEGIN
  PERFORM
    -- The server ends a replica that stalls with the lock, before those who wait give up.
    set_config('idle_in_transaction_session_timeout', '3s', true),
    set_config('lock_timeout', '4s', true),
    -- A plan that was cached while the log was short must not read all of it later.
    set_config('enable_seqscan', 'off', true),
    set_config('enable_hashjoin', 'off', true),
    set_config('enable_mergejoin', 'off', true),
    set_config('jit', 'off', true);
  IF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
  PERFORM FROM dq_store FOR UPDATE;
  RETURN QUERY SELECT * FROM dq_tip;
END $$;

-- Each argument is an array of rows, and each row an array.
CREATE FUNCTION dq_append(events jsonb, queries jsonb, tables jsonb, outcomes jsonb)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, landmark, event)
  SELECT (r->>0)::bigint, r->>1, r->>2, r->>3, r->>4, (r->>5)::bigint, r->>6, r->>7
  FROM jsonb_array_elements(events) r;

  INSERT INTO dq_audit_queries (seq, time_us, query_id, subject, email, source, role, session, outcome)
  SELECT (r->>0)::bigint, (r->>1)::bigint, r->>2, r->>3, r->>4, r->>5, r->>6, r->>7, r->>8
  FROM jsonb_array_elements(queries) r;

  INSERT INTO dq_audit_tables (seq, time_us, name)
  SELECT (r->>0)::bigint, (r->>1)::bigint, r->>2 FROM jsonb_array_elements(tables) r;

  UPDATE dq_audit_queries SET outcome = r->>1, finish_seq = (r->>2)::bigint
  FROM jsonb_array_elements(outcomes) r WHERE seq = (r->>0)::bigint;
END $$;

-- A whole commit in one round trip. It does nothing unless the tip is the one that the caller knows.
CREATE FUNCTION dq_append_after(
  known_hash text, known_revision bigint, known_release text,
  events jsonb, queries jsonb, tables jsonb, outcomes jsonb
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM dq_lock() tip
  WHERE (tip.hash, tip.revision, tip.oldest_release) = (known_hash, known_revision, known_release)
    AND tip.moved_to IS NULL;
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  PERFORM dq_append(events, queries, tables, outcomes);
  RETURN true;
END $$;

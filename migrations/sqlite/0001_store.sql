-- One row. A release older than this refuses the store, and every release refuses one that moved.
CREATE TABLE dq_store (oldest_release TEXT NOT NULL, moved_to TEXT) STRICT;
INSERT INTO dq_store VALUES ('0.1.0', NULL);

-- Every revision of the mappings, as JSON. Never pruned.
CREATE TABLE dq_mappings (
  revision   INTEGER PRIMARY KEY,
  time       TEXT NOT NULL,
  actor      TEXT NOT NULL,
  difference TEXT NOT NULL,
  mappings   TEXT NOT NULL
) STRICT;

-- The chain. The last row of each commit is signed; the row of an outcome names its start.
-- `landmark` is the type of a rare event that must be found without reading the whole log.
CREATE TABLE dq_audit_events (
  seq        INTEGER PRIMARY KEY,
  prev       TEXT NOT NULL,
  hash       TEXT NOT NULL,
  public_key TEXT,
  signature  TEXT,
  start_seq  INTEGER,
  landmark   TEXT,
  event      TEXT NOT NULL
) STRICT;
CREATE INDEX dq_audit_events_by_landmark ON dq_audit_events (landmark, seq) WHERE landmark IS NOT NULL;

-- The search columns, derived from the events. `seq` is that of a query's first event.
CREATE TABLE dq_audit_queries (
  seq        INTEGER PRIMARY KEY,
  query_id   TEXT NOT NULL,
  time_us    INTEGER NOT NULL,
  subject    TEXT NOT NULL,
  email      TEXT,
  source     TEXT,
  role       TEXT,
  session    TEXT,
  outcome    TEXT NOT NULL,
  finish_seq INTEGER
) STRICT;
CREATE INDEX dq_audit_queries_by_id      ON dq_audit_queries (query_id);
CREATE INDEX dq_audit_queries_by_time    ON dq_audit_queries (time_us);
CREATE INDEX dq_audit_queries_by_subject ON dq_audit_queries (subject, time_us);
CREATE INDEX dq_audit_queries_by_email   ON dq_audit_queries (email, time_us) WHERE email IS NOT NULL;
CREATE INDEX dq_audit_queries_by_source  ON dq_audit_queries (source, time_us);
CREATE INDEX dq_audit_queries_by_role    ON dq_audit_queries (role, time_us);
CREATE INDEX dq_audit_queries_by_session ON dq_audit_queries (session, time_us) WHERE session IS NOT NULL;
CREATE INDEX dq_audit_queries_by_outcome ON dq_audit_queries (outcome, time_us);

CREATE TABLE dq_audit_tables (
  seq     INTEGER NOT NULL,
  name    TEXT NOT NULL,
  time_us INTEGER NOT NULL,
  PRIMARY KEY (seq, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX dq_audit_tables_by_name ON dq_audit_tables (name, time_us, seq);

-- What a writer must know before it extends the chain.
CREATE VIEW dq_tip AS
SELECT coalesce(e.seq, 0) AS seq, e.hash, e.public_key, e.signature, s.oldest_release, s.moved_to,
  (SELECT coalesce(max(revision), 0) FROM dq_mappings) AS revision
FROM dq_store s LEFT JOIN dq_audit_events e ON e.seq = (SELECT max(seq) FROM dq_audit_events);

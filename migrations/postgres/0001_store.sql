-- One row. A release older than this refuses the store.
CREATE TABLE dq_store (oldest_release TEXT NOT NULL);
INSERT INTO dq_store VALUES ('0.1.0');

-- Every revision of the mappings, as JSON. Never pruned.
CREATE TABLE dq_mappings (
  revision   BIGINT PRIMARY KEY,
  time       TEXT NOT NULL,
  actor      TEXT NOT NULL,
  difference TEXT NOT NULL,
  mappings   TEXT NOT NULL
);

-- The chain. The last row of each commit is signed; the row of an outcome names its start.
CREATE TABLE dq_audit_events (
  seq        BIGINT PRIMARY KEY,
  prev       TEXT NOT NULL,
  hash       TEXT NOT NULL,
  public_key TEXT,
  signature  TEXT,
  start_seq  BIGINT,
  event      TEXT NOT NULL
);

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

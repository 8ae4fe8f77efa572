-- A query's profile stands for the set of terms by which it is found: the tables and columns that it
-- read, its kind and so on. Release 0.1.0 can still write here, and leaves the profile empty.
ALTER TABLE dq_audit_queries ADD COLUMN profile TEXT NOT NULL DEFAULT '';
ALTER TABLE dq_audit_queries ADD COLUMN error_code TEXT;
CREATE INDEX dq_audit_queries_by_profile ON dq_audit_queries (profile, time_us);
CREATE INDEX dq_audit_queries_by_error   ON dq_audit_queries (error_code, time_us) WHERE error_code IS NOT NULL;

CREATE TABLE dq_audit_terms (
  profile TEXT NOT NULL,
  term    TEXT NOT NULL,
  PRIMARY KEY (profile, term)
) STRICT, WITHOUT ROWID;
CREATE INDEX dq_audit_terms_by_term ON dq_audit_terms (term, profile);

-- The database maintains this index from the event itself, so it holds what any release wrote.
CREATE INDEX dq_audit_events_counted ON dq_audit_events (seq)
WHERE start_seq IS NULL AND length(event) < 300 AND event LIKE '%"type":"refusals_counted"%';

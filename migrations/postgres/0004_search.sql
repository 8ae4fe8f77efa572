-- A query's profile stands for the set of terms by which it is found: the tables and columns that it
-- read, its kind and so on. Release 0.1.0 can still write here, and leaves the profile empty.
ALTER TABLE dq_audit_queries ADD COLUMN profile TEXT NOT NULL DEFAULT '';
ALTER TABLE dq_audit_queries ADD COLUMN error_code TEXT;
CREATE INDEX dq_audit_queries_by_profile ON dq_audit_queries (profile, time_us, seq);
CREATE INDEX dq_audit_queries_by_error   ON dq_audit_queries (error_code, time_us, seq) WHERE error_code IS NOT NULL;

CREATE TABLE dq_audit_terms (
  profile TEXT NOT NULL,
  term    TEXT NOT NULL,
  PRIMARY KEY (profile, term)
);
CREATE INDEX dq_audit_terms_by_term ON dq_audit_terms (term, profile);

-- The database maintains this index from the event itself, so it holds what any release wrote.
CREATE INDEX dq_audit_events_counted ON dq_audit_events (seq)
WHERE start_seq IS NULL AND octet_length(event) < 300 AND event LIKE '%"type":"refusals_counted"%';

-- These two take the place of the functions without `profiles`, which stay for release 0.1.0.
CREATE FUNCTION dq_append(events jsonb, queries jsonb, tables jsonb, outcomes jsonb, profiles jsonb)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, landmark, event)
  SELECT (r->>0)::bigint, r->>1, r->>2, r->>3, r->>4, (r->>5)::bigint, r->>6, r->>7
  FROM jsonb_array_elements(events) r;

  INSERT INTO dq_audit_queries
    (seq, time_us, query_id, subject, email, source, role, session, outcome, profile, error_code)
  SELECT (r->>0)::bigint, (r->>1)::bigint, r->>2, r->>3, r->>4, r->>5, r->>6, r->>7, r->>8, r->>9, r->>10
  FROM jsonb_array_elements(queries) r;

  INSERT INTO dq_audit_tables (seq, time_us, name)
  SELECT (r->>0)::bigint, (r->>1)::bigint, r->>2 FROM jsonb_array_elements(tables) r;

  UPDATE dq_audit_queries SET outcome = r->>1, finish_seq = (r->>2)::bigint, error_code = r->>3
  FROM jsonb_array_elements(outcomes) r WHERE seq = (r->>0)::bigint;

  INSERT INTO dq_audit_terms (profile, term)
  SELECT r->>0, jsonb_array_elements_text(r->1) FROM jsonb_array_elements(profiles) r
  WHERE NOT EXISTS (SELECT FROM dq_audit_terms WHERE profile = r->>0);
END $$;

CREATE FUNCTION dq_append_after(
  known_hash text, known_revision bigint, known_release text,
  events jsonb, queries jsonb, tables jsonb, outcomes jsonb, profiles jsonb
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM dq_lock() tip
  WHERE (tip.hash, tip.revision, tip.oldest_release) = (known_hash, known_revision, known_release)
    AND tip.moved_to IS NULL;
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  PERFORM dq_append(events, queries, tables, outcomes, profiles);
  RETURN true;
END $$;

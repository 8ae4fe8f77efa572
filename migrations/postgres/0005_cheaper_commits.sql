-- A query with a profile is found by its source and role through that. So these two indexes need to
-- hold only the rows of release 0.1.0, and a commit of a later release leaves them alone.
DROP INDEX dq_audit_queries_by_source;
DROP INDEX dq_audit_queries_by_role;
CREATE INDEX dq_audit_queries_by_old_source ON dq_audit_queries (source, time_us, seq) WHERE profile <= '';
CREATE INDEX dq_audit_queries_by_old_role   ON dq_audit_queries (role, time_us, seq) WHERE profile <= '';
-- Without statistics for `profile`, the planner would expect few such rows, and sort them all.
ANALYZE dq_audit_queries (profile);

-- An event's row now gives the place of its text in `texts`, where that needs no escapes.
-- `outcomes` is now an object, whose keys are the numbers of the queries' first records.
DROP FUNCTION dq_append(jsonb, jsonb, jsonb, jsonb, jsonb);
DROP FUNCTION dq_append_after(text, bigint, text, jsonb, jsonb, jsonb, jsonb, jsonb);

CREATE FUNCTION dq_append(events jsonb, queries jsonb, tables jsonb, outcomes jsonb, profiles jsonb, texts bytea)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, landmark, event)
  SELECT (r->>0)::bigint, r->>1, r->>2, r->>3, r->>4, (r->>5)::bigint, r->>6,
    convert_from(substr(texts, (r->>7)::int, (r->>8)::int), 'UTF8')
  FROM jsonb_array_elements(events) r;

  INSERT INTO dq_audit_queries
    (seq, time_us, query_id, subject, email, source, role, session, outcome, profile, error_code)
  SELECT (r->>0)::bigint, (r->>1)::bigint, r->>2, r->>3, r->>4, r->>5, r->>6, r->>7, r->>8, r->>9, r->>10
  FROM jsonb_array_elements(queries) r;

  INSERT INTO dq_audit_tables (seq, time_us, name)
  SELECT (r->>0)::bigint, (r->>1)::bigint, r->>2 FROM jsonb_array_elements(tables) r;

  -- These two have no join, because one that was planned while the log was short can read all of it.
  UPDATE dq_audit_queries
  SET outcome = outcomes->seq::text->>0, finish_seq = (outcomes->seq::text->>1)::bigint,
    error_code = outcomes->seq::text->>2
  WHERE seq = ANY (ARRAY(SELECT jsonb_object_keys(outcomes)::bigint));

  INSERT INTO dq_audit_terms (profile, term)
  SELECT r->>0, jsonb_array_elements_text(r->1) FROM jsonb_array_elements(profiles) r
  WHERE (SELECT 1 FROM dq_audit_terms WHERE profile = r->>0 LIMIT 1) IS NULL;
END $$;

CREATE FUNCTION dq_append_after(
  known_hash text, known_revision bigint, known_release text,
  events jsonb, queries jsonb, tables jsonb, outcomes jsonb, profiles jsonb, texts bytea
) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  PERFORM FROM dq_lock() tip
  WHERE (tip.hash, tip.revision, tip.oldest_release) = (known_hash, known_revision, known_release)
    AND tip.moved_to IS NULL;
  IF NOT FOUND THEN
    RETURN false;
  END IF;
  PERFORM dq_append(events, queries, tables, outcomes, profiles, texts);
  RETURN true;
END $$;

-- The same as the functions `dq_append` and `dq_append_after` in PostgreSQL's migrations. SQLite has
-- no procedures, so each is a view with a trigger, and an INSERT calls it. Each connection has its own.
CREATE TEMP VIEW dq_append (events, queries, tables, outcomes, profiles, texts)
AS SELECT NULL, NULL, NULL, NULL, NULL, NULL;

CREATE TEMP TRIGGER dq_append_call INSTEAD OF INSERT ON dq_append BEGIN
  INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, landmark, event)
  SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6,
    CAST(substr(new.texts, value->>7, value->>8) AS TEXT)
  FROM jsonb_each(new.events);

  INSERT INTO dq_audit_queries
    (seq, time_us, query_id, subject, email, source, role, session, outcome, profile, error_code)
  SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7, value->>8,
    value->>9, value->>10
  FROM jsonb_each(new.queries);

  INSERT INTO dq_audit_tables (seq, time_us, name)
  SELECT value->>0, value->>1, value->>2 FROM jsonb_each(new.tables);

  UPDATE dq_audit_queries SET outcome = value->>0, finish_seq = value->>1, error_code = value->>2
  FROM jsonb_each(new.outcomes) WHERE seq = CAST(key AS INTEGER);

  INSERT INTO dq_audit_terms (profile, term)
  SELECT p.value->>0, t.value FROM jsonb_each(new.profiles) p CROSS JOIN jsonb_each(p.value, '$[1]') t
  WHERE NOT EXISTS (SELECT 1 FROM dq_audit_terms WHERE profile = p.value->>0);
END;

CREATE TEMP VIEW dq_append_after
  (known_hash, known_revision, known_release, events, queries, tables, outcomes, profiles, texts)
AS SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL;

CREATE TEMP TRIGGER dq_append_after_call INSTEAD OF INSERT ON dq_append_after BEGIN
  SELECT raise(ABORT, 'the tip has changed') WHERE NOT EXISTS (
    SELECT 1 FROM dq_tip
    WHERE (hash, revision, oldest_release) = (new.known_hash, new.known_revision, new.known_release)
      AND moved_to IS NULL);
  INSERT INTO dq_append VALUES (new.events, new.queries, new.tables, new.outcomes, new.profiles, new.texts);
END

-- The same as `dq_append` in PostgreSQL's migration, and the commit.
INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, landmark, event)
SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7
FROM json_each($1);

INSERT INTO dq_audit_queries
  (seq, time_us, query_id, subject, email, source, role, session, outcome, profile, error_code)
SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7, value->>8,
  value->>9, value->>10
FROM json_each($2);

INSERT INTO dq_audit_tables (seq, time_us, name)
SELECT value->>0, value->>1, value->>2 FROM json_each($3);

UPDATE dq_audit_queries SET outcome = value->>1, finish_seq = value->>2, error_code = value->>3
FROM json_each($4) WHERE seq = value->>0;

INSERT INTO dq_audit_terms (profile, term)
SELECT p.value->>0, t.value FROM json_each($5) p CROSS JOIN json_each(p.value, '$[1]') t
WHERE NOT EXISTS (SELECT 1 FROM dq_audit_terms WHERE profile = p.value->>0);

COMMIT

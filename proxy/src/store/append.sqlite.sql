-- The same as `dq_append` in PostgreSQL's migration, and the commit.
INSERT INTO dq_audit_events (seq, prev, hash, public_key, signature, start_seq, landmark, event)
SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7
FROM json_each($1);

INSERT INTO dq_audit_queries (seq, time_us, query_id, subject, email, source, role, session, outcome)
SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7, value->>8
FROM json_each($2);

INSERT INTO dq_audit_tables (seq, time_us, name)
SELECT value->>0, value->>1, value->>2 FROM json_each($3);

UPDATE dq_audit_queries SET outcome = value->>1, finish_seq = value->>2
FROM json_each($4) WHERE seq = value->>0;

COMMIT

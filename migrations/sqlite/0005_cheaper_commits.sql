-- A query with a profile is found by its source and role through that. So these two indexes need to
-- hold only the rows of release 0.1.0, and a commit of a later release leaves them alone.
DROP INDEX dq_audit_queries_by_source;
DROP INDEX dq_audit_queries_by_role;
CREATE INDEX dq_audit_queries_by_old_source ON dq_audit_queries (source, time_us) WHERE profile <= '';
CREATE INDEX dq_audit_queries_by_old_role   ON dq_audit_queries (role, time_us) WHERE profile <= '';

-- One row for each weakness of the role: its kind, and up to three of the objects that show it.
WITH tables AS (
    SELECT c.*, c.oid::regclass::text AS name
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm', 'S')
        AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
        AND has_schema_privilege(n.oid, 'USAGE')
),
readable AS (
    SELECT * FROM tables WHERE relkind <> 'S' AND has_any_column_privilege(oid, 'SELECT')
),
-- The role itself, and each role that it can become.
roles AS (
    SELECT * FROM pg_catalog.pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')
),
weaknesses (kind, name) AS (
    SELECT 'writes', name FROM tables
    WHERE CASE relkind WHEN 'S' THEN has_sequence_privilege(oid, 'USAGE, UPDATE')
        ELSE has_any_column_privilege(oid, 'INSERT, UPDATE') OR has_table_privilege(oid, 'DELETE, TRUNCATE') END
    UNION ALL
    SELECT 'creates', 'schema ' || quote_ident(nspname) FROM pg_catalog.pg_namespace
    WHERE nspname !~ '^pg_' AND has_schema_privilege(oid, 'CREATE')
    UNION ALL
    SELECT 'creates', 'database ' || quote_ident(current_database())
    WHERE has_database_privilege(current_database(), 'CREATE')
    UNION ALL
    SELECT 'administers', quote_ident(rolname) FROM roles
    WHERE rolsuper OR rolcreaterole OR rolcreatedb OR rolreplication
    UNION ALL
    SELECT 'bypasses', 'BYPASSRLS on ' || quote_ident(rolname) FROM roles WHERE rolbypassrls
    UNION ALL
    SELECT 'bypasses', 'as the owner of ' || name FROM readable
    WHERE relrowsecurity AND NOT relforcerowsecurity AND pg_has_role(relowner, 'USAGE')
    UNION ALL
    SELECT 'files', rolname::text FROM roles
    WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
    UNION ALL
    SELECT DISTINCT 'files', proname || '()' FROM pg_catalog.pg_proc
    WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export')
        AND has_function_privilege(oid, 'EXECUTE')
    UNION ALL
    SELECT 'reads_nothing', '' WHERE NOT EXISTS (SELECT FROM readable)
    UNION ALL
    SELECT 'no_caller_functions', '' WHERE NOT EXISTS (
        SELECT FROM pg_catalog.pg_proc p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
        WHERE n.nspname = 'dq' AND p.proname = 'subject'
    )
)
SELECT kind, array_to_string((array_agg(name ORDER BY name))[1:3], ', ')
    || CASE WHEN count(*) > 3 THEN format(' and %s more', count(*) - 3) ELSE '' END
FROM weaknesses GROUP BY kind ORDER BY kind

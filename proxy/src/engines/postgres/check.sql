-- The weaknesses of the role
--
-- Each row has a kind of weakness, and up to three of the objects that show it.
WITH RECURSIVE tables AS (
    SELECT c.*, c.oid::regclass::text AS name
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm', 'S')
        AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
        AND has_schema_privilege(n.oid, 'USAGE')
),
readable AS (
    SELECT * FROM tables WHERE relkind <> 'S' AND has_any_column_privilege(oid, 'SELECT')
),
-- The role itself, and each role that it can become.
roles AS (
    SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')
),
-- Each view that lets a caller's conditions run before its own, with a relation that it reads.
open_views AS (
    SELECT DISTINCT v.oid, d.refobjid AS source,
        r.ev_action::text ~ ':(quals|havingQual) [{]' AS has_condition
    FROM pg_class v
    JOIN pg_rewrite r ON r.ev_class = v.oid AND r.rulename = '_RETURN'
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass::oid AND d.objid = r.oid
        AND d.refclassid = 'pg_class'::regclass::oid AND d.refobjid <> v.oid
    WHERE v.relkind = 'v' AND pg_get_userbyid(v.relowner) !~ '^dq_masks_' AND NOT EXISTS (
        SELECT FROM pg_options_to_table(v.reloptions)
        WHERE CASE WHEN option_name IN ('security_barrier', 'security_invoker') THEN option_value::boolean END
    )
),
-- The relations that a caller's conditions reach through such views.
reached (name, oid, is_filtered) AS (
    SELECT name, oid, false FROM readable WHERE relkind = 'v'
    UNION
    SELECT name, v.source, is_filtered OR v.has_condition FROM reached JOIN open_views v USING (oid)
),
weaknesses (kind, name) AS (
    SELECT DISTINCT 'no_barrier', name FROM reached JOIN pg_class c USING (oid)
    WHERE is_filtered AND (row_security_active(oid)
        OR NOT (has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(oid, 'SELECT')))
    UNION ALL
    SELECT 'writes', name FROM tables
    WHERE CASE relkind WHEN 'S' THEN has_sequence_privilege(oid, 'USAGE, UPDATE')
        ELSE has_any_column_privilege(oid, 'INSERT, UPDATE') OR has_table_privilege(oid, 'DELETE, TRUNCATE') END
    UNION ALL
    SELECT 'creates', 'schema ' || quote_ident(nspname::text) FROM pg_namespace
    WHERE nspname !~ '^pg_' AND has_schema_privilege(oid, 'CREATE')
    UNION ALL
    SELECT 'creates', 'database ' || quote_ident(current_database()::text)
    WHERE has_database_privilege(current_database()::text, 'CREATE')
    UNION ALL
    SELECT 'administers', quote_ident(rolname::text) FROM roles
    WHERE rolsuper OR rolcreaterole OR rolcreatedb OR rolreplication
    UNION ALL
    SELECT 'bypasses', 'BYPASSRLS on ' || quote_ident(rolname::text) FROM roles WHERE rolbypassrls
    UNION ALL
    SELECT 'bypasses', 'as the owner of ' || name FROM readable
    WHERE relrowsecurity AND NOT relforcerowsecurity AND pg_has_role(relowner, 'USAGE')
    UNION ALL
    SELECT 'files', rolname::text FROM roles
    WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
    UNION ALL
    SELECT DISTINCT 'files', proname::text || '()' FROM pg_proc
    WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export')
        AND has_function_privilege(oid, 'EXECUTE')
    UNION ALL
    SELECT 'reads_nothing', '' WHERE NOT EXISTS (SELECT FROM readable)
    UNION ALL
    SELECT 'no_caller_functions', '' WHERE NOT EXISTS (
        SELECT FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
        WHERE n.nspname = 'dq' AND p.proname = 'subject'
    )
)
SELECT kind, array_to_string((array_agg(name ORDER BY name))[1:3], ', ')
    || CASE WHEN count(*) > 3 THEN format(' and %s more', count(*) - 3) ELSE '' END
FROM weaknesses GROUP BY kind ORDER BY kind

-- What the role can use, and dq cannot see into
--
-- Each row has a kind of object, and up to five objects of that kind.
WITH own_functions AS (
    SELECT p.* FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace
    WHERE n.nspname NOT IN ('pg_catalog', 'information_schema')
),
readable AS (
    SELECT oid, relkind FROM pg_class
    WHERE CASE WHEN relkind IN ('v', 'm', 'f') THEN has_any_column_privilege(oid, 'SELECT') END
),
opaque (kind, name) AS (
    SELECT 'functions that run with their owner''s rights', oid::regprocedure::text FROM own_functions
    WHERE prosecdef AND prokind <> 'p' AND prorettype NOT IN ('trigger'::regtype::oid, 'event_trigger'::regtype::oid)
      AND has_function_privilege(oid, 'EXECUTE')
    UNION
    SELECT 'foreign tables', oid::regclass::text FROM readable WHERE relkind = 'f'
    UNION
    -- A plain view calls any other function with the role's own rights.
    SELECT 'views that show what a function returned to its owner', v.oid::regclass::text
    FROM readable v
    JOIN pg_rewrite r ON r.ev_class = v.oid
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass::oid AND d.objid = r.oid AND d.refclassid = 'pg_proc'::regclass::oid
    JOIN own_functions p ON p.oid = d.refobjid
    WHERE v.relkind = 'm' OR p.prosecdef
)
SELECT kind, array_to_string((array_agg(name ORDER BY name))[1:5], ', ')
    || CASE WHEN count(*) > 5 THEN format(' and %s more', count(*) - 5) ELSE '' END
FROM opaque GROUP BY kind ORDER BY kind

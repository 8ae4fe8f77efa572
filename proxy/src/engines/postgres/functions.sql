-- The functions of the database
--
-- The columns are the fields of `guard::Function`. A procedure is left out: no query can call one.
SELECT n.nspname, p.proname,
    p.provolatile = 'v' AND 'internal'::regtype::oid <> ALL (p.proargtypes),
    l.lanname IN ('c', 'internal'),
    x.extname,
    n.is_usable, n.is_on_path,
    p.pronargs - p.pronargdefaults,
    CASE WHEN p.provariadic = 0::oid THEN p.pronargs END
FROM pg_proc p
JOIN (
    SELECT oid, nspname, has_schema_privilege(oid, 'USAGE') AS is_usable,
        nspname = ANY (current_schemas(true)) AS is_on_path
    FROM pg_namespace OFFSET 0
) n ON n.oid = p.pronamespace
JOIN pg_language l ON l.oid = p.prolang
LEFT JOIN pg_depend d ON d.classid = 'pg_proc'::regclass::oid AND d.objid = p.oid AND d.deptype = 'e'
LEFT JOIN pg_extension x ON x.oid = d.refobjid
WHERE p.prokind <> 'p'

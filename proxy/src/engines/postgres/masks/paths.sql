-- The ways in which the role can reach protected columns
--
-- $1 is a JSON array of those columns. Each row has the fields of a `Path`.
WITH RECURSIVE names AS (
    SELECT ('dq_masks_' || current_user::text)::name AS view_owner, 'dq_' || current_user::text || '_' AS prefix
),
-- The role itself, and each role that it can become.
roles AS MATERIALIZED (
    SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')
),
protected AS MATERIALIZED (
    SELECT c.oid, a.attnum, a.attname, c.relname, n.nspname, entry.domain,
           format('%I.%I.%I', n.nspname, c.relname, a.attname) COLLATE "C" AS label
    FROM json_to_recordset($1::json) entry ("schema" name, "table" name, "column" name, domain text)
    JOIN pg_namespace n ON n.nspname = entry."schema"
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = entry."table"
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = entry."column"
),
-- Each protected table, with its view, and whether that is as the script made it for these rules.
views AS MATERIALIZED (
    SELECT t.*, v.oid AS view_id, (
        d.description = 'Made by dq: ' || encode(sha256(convert_to(r.ev_action::text || t.rules, getdatabaseencoding())), 'hex')
        AND o.rolname = view_owner AND NOT o.rolsuper AND NOT o.rolbypassrls AND pg_has_role(o.oid, current_user, 'USAGE')
        AND t.can_use_schema
        AND EXISTS (
            SELECT FROM pg_depend WHERE classid = 'pg_rewrite'::regclass::oid AND objid = r.oid
              AND refclassid = 'pg_class'::regclass::oid AND refobjid = t.oid
        )
    ) IS TRUE AS is_current
    FROM (
        SELECT oid, nspname, relname, bool_or(domain IS NOT NULL) AS has_masks,
               has_schema_privilege(nspname::text, 'USAGE') AS can_use_schema,
               string_agg(attname::text || '=' || coalesce(domain, ''), ',' ORDER BY attname) AS rules
        FROM protected GROUP BY oid, nspname, relname
    ) t
    CROSS JOIN names
    LEFT JOIN pg_namespace n ON n.nspname = (prefix || t.nspname::text)::name
    LEFT JOIN pg_class v ON v.relnamespace = n.oid AND v.relname = t.relname
    LEFT JOIN pg_rewrite r ON r.ev_class = v.oid AND r.rulename = '_RETURN'
    LEFT JOIN pg_roles o ON o.oid = v.relowner
    LEFT JOIN pg_description d ON d.objoid = v.oid AND d.classoid = 'pg_class'::regclass::oid AND d.objsubid = 0
),
-- To hide every column of a view is to take the view from the role. It does not protect the columns
-- that the view shows, unless there is only one.
withdrawn AS MATERIALIZED (
    SELECT oid, count(*) AS columns FROM protected JOIN pg_class USING (oid)
    WHERE domain IS NULL AND relkind IN ('v', 'm') GROUP BY oid, relnatts HAVING count(*) = relnatts
),
-- The columns that hold a protected column's values, or are computed from them. The number 0 stands
-- for every column of a view in which dq cannot tell them apart.
copies (label, oid, attnum, kind) AS (
    SELECT label, oid, attnum, 'column' FROM protected
    UNION
    SELECT 'the key of the pseudonyms', c.oid, 0::int2, 'key'
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = 'dq_masks' AND c.relname = 'key'
    UNION
    SELECT source.label, next.* FROM copies source
    JOIN pg_class t ON t.oid = source.oid
    LEFT JOIN pg_attribute a ON a.attrelid = source.oid AND a.attnum = source.attnum,
    LATERAL (
        -- A parent's other children do not hold these rows.
        SELECT attrelid, attnum, 'child' FROM pg_inherits JOIN pg_attribute ON attrelid = inhrelid
        WHERE inhparent = t.oid AND attname = a.attname AND source.kind <> 'parent'
        UNION ALL
        SELECT attrelid, attnum, 'parent' FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent
        WHERE inhrelid = t.oid AND attname = a.attname
        UNION ALL
        SELECT conrelid, conkey[array_position(confkey, a.attnum)], 'foreign_key'
        FROM pg_depend JOIN pg_constraint k ON classid = 'pg_constraint'::regclass::oid AND k.oid = objid
        WHERE refclassid = 'pg_class'::regclass::oid AND refobjid = t.oid AND refobjsubid = a.attnum
          AND confrelid = t.oid AND a.attnum = ANY (confkey)
        UNION ALL
        SELECT adrelid, adnum, 'generated' FROM pg_attrdef
        WHERE adrelid = t.oid AND strpos(adbin::text, format(':varattno %s ', a.attnum)) > 0
        UNION ALL
        -- The column of a table that a protected column of a view shows.
        SELECT origin[1]::oid, origin[2]::int2, 'origin' FROM pg_rewrite, regexp_matches(ev_action::text,
            format(':resno %s :resname \S+ :ressortgroupref \d+ :resorigtbl ([1-9]\d*) :resorigcol (\d+) ', a.attnum), 'g') origin
        WHERE ev_class = t.oid AND rulename = '_RETURN' AND source.kind IN ('column', 'origin')
          AND t.oid NOT IN (SELECT oid FROM withdrawn WHERE columns > 1)
          AND ev_action::text !~ '[{]QUERY .*[{]QUERY '
        UNION ALL
        SELECT r.ev_class, place, 'view'
        FROM (
            SELECT objid, bool_or(refobjsubid = source.attnum OR source.attnum = 0) AS names_it FROM pg_depend
            WHERE refclassid = 'pg_class'::regclass::oid AND refobjid = t.oid AND classid = 'pg_rewrite'::regclass::oid
            GROUP BY objid
        ) d
        JOIN pg_rewrite r ON r.oid = d.objid AND r.rulename = '_RETURN' AND r.ev_class <> t.oid
            AND r.ev_class NOT IN (SELECT view_id FROM views WHERE is_current),
        LATERAL (
            -- `pg_depend` does not record a reference to the whole row, so the parsed query is searched.
            SELECT strpos(r.ev_action::text, format(':varattno 0 :vartype %s ', t.reltype)) > 0
                OR r.ev_action::text ~ format(':relid %s [^(]*:selectedCols \(b( [1-6])* 7[ )]', t.oid) AS reads_row,
            -- The view's columns that are the protected column itself, unless it sorts by them, as DISTINCT can.
            ARRAY(SELECT found[1]::int2 FROM regexp_matches(r.ev_action::text, format(
                ':resno (\d+) :resname \S+ :ressortgroupref 0 :resorigtbl %s :resorigcol %s ', t.oid, a.attnum), 'g') found
            ) AS places
        ) uses,
        -- Only those are copies, if the view has no subquery and names the column nowhere else.
        unnest(CASE
            WHEN NOT (names_it OR reads_row) THEN '{}'
            WHEN reads_row OR places = '{}' OR r.ev_action::text ~ '[{]QUERY .*[{]QUERY ' THEN '{0}'
            WHEN cardinality(places) = (
                SELECT count(*) FROM regexp_matches(pg_get_viewdef(r.ev_class), '"(?:[^"]|"")*"|[^\s"(),.:;\[\]]+', 'g') word
                WHERE word[1] = quote_ident(a.attname::text)
            ) THEN places
            ELSE '{0}'
        END) place
    ) next
),
readable AS (
    SELECT DISTINCT ON (c.oid, copies.attnum)
           CASE WHEN pg_get_userbyid(c.relowner) = (SELECT view_owner FROM names) THEN 'unlisted_view' ELSE kind END AS kind,
           label, c.oid, c.relowner, copies.attnum,
           format('%I.%I', n.nspname, c.relname) AS relation, quote_ident(a.attname::text) AS column_name,
           c.relacl || a.attacl AS grants
    FROM copies
    JOIN pg_class c USING (oid)
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = copies.attnum
    WHERE EXISTS (
        SELECT FROM roles r WHERE CASE copies.attnum WHEN 0 THEN has_any_column_privilege(r.oid, c.oid, 'SELECT')
            ELSE has_column_privilege(r.oid, c.oid, copies.attnum, 'SELECT') END
    )
    -- Such a view reads its tables with the role's own rights.
    AND NOT (kind = 'view' AND EXISTS (
        SELECT FROM pg_options_to_table(c.reloptions)
        WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END
    ))
    AND c.oid NOT IN (SELECT view_id FROM views WHERE view_id IS NOT NULL)
    -- Each column of such a view is checked by itself.
    AND NOT (copies.attnum = 0 AND c.oid IN (SELECT oid FROM withdrawn))
    ORDER BY c.oid, copies.attnum, copies.kind <> 'column', copies.kind, label
),
-- The indexes on those columns. The planner can choose a shared one for another column's sake, or
-- for its condition, and it then returns rows in the order of a protected column.
indexes AS (
    SELECT label, kind, indexrelid, indisclustered, indnatts > 1 OR indpred IS NOT NULL AS is_shared
    FROM copies JOIN pg_index ON indrelid = copies.oid
    WHERE copies.attnum = ANY (indkey::int2[]) OR strpos(indexprs::text, format(':varattno %s ', copies.attnum)) > 0
)
SELECT kind, label::text, relation, column_name, coalesce(
    -- The other role whose right it is.
    (SELECT 'PUBLIC' FROM aclexplode(grants) WHERE grantee = 0::oid AND privilege_type = 'SELECT' LIMIT 1),
    (SELECT quote_ident(rolname::text) FROM roles r
     WHERE r.oid = relowner OR rolname <> current_user AND CASE attnum
         WHEN 0 THEN has_any_column_privilege(r.oid, readable.oid, 'SELECT')
         ELSE has_column_privilege(r.oid, readable.oid, attnum, 'SELECT') END
     ORDER BY rolname LIMIT 1)
) FROM readable
UNION
-- A mask does not change which rows a view returns, or their order.
SELECT 'shaped_view', min(label)::text, format('%I.%I', nspname, relname), NULL, NULL
FROM copies JOIN views USING (oid) WHERE attnum = 0 AND has_masks AND view_id IS NOT NULL GROUP BY nspname, relname
UNION
SELECT 'function', label::text, p.oid::regprocedure::text, NULL, NULL
FROM copies
JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass::oid AND d.refobjid = copies.oid
    AND (d.refobjsubid = copies.attnum OR copies.attnum = 0) AND d.classid = 'pg_proc'::regclass::oid
JOIN pg_proc p ON p.oid = d.objid
WHERE p.prosecdef AND EXISTS (SELECT FROM roles r WHERE has_function_privilege(r.oid, p.oid, 'EXECUTE'))
UNION
SELECT 'power', '', power, NULL, NULL FROM roles r, LATERAL (
    SELECT 'the powers of ' || quote_ident(rolname::text) WHERE rolsuper OR rolreplication
        OR rolname IN ('pg_read_server_files', 'pg_execute_server_program')
    UNION ALL
    SELECT 'pg_statistic' WHERE NOT rolsuper AND has_any_column_privilege(r.oid, 'pg_statistic'::regclass::oid, 'SELECT')
    UNION ALL
    SELECT proname::text || '()' FROM pg_proc
    WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'lo_import') AND NOT rolsuper
      AND has_function_privilege(r.oid, oid, 'EXECUTE')
) powers (power)
UNION
SELECT CASE WHEN view_id IS NULL THEN 'no_view' ELSE 'changed_view' END, '', format('%I.%I', nspname, relname), NULL, NULL
FROM views
WHERE NOT is_current AND (view_id IS NOT NULL OR has_masks AND has_any_column_privilege(oid, 'SELECT')
    AND can_use_schema AND oid NOT IN (SELECT oid FROM readable))
UNION
SELECT 'search_path', '', format('%I.search_path', view_owner), NULL, NULL
FROM names JOIN pg_namespace n ON n.nspname = view_owner
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = 'search_path'
UNION
SELECT 'index', '', '', NULL, NULL FROM indexes WHERE is_shared
UNION
-- The script keeps its views of tables off the other indexes. It cannot do so for a view of a view.
SELECT 'index_only', '', '', NULL, NULL FROM indexes, views JOIN pg_class c USING (oid) WHERE c.relkind = 'v'
UNION
SELECT CASE WHEN indisclustered THEN 'clustered' ELSE 'shared_index' END, min(label)::text, indexrelid::regclass::text, NULL, NULL
FROM indexes WHERE (is_shared OR indisclustered) AND kind IN ('column', 'origin') GROUP BY indexrelid, indisclustered
UNION
SELECT 'partitioned', min(label)::text, coalesce(pg_partition_root(partrelid), partrelid::regclass)::text, NULL, NULL
FROM copies JOIN pg_partitioned_table ON partrelid = copies.oid
WHERE kind <> 'foreign_key' AND (copies.attnum = ANY (partattrs::int2[])
    OR strpos(partexprs::text, format(':varattno %s ', copies.attnum)) > 0)
GROUP BY 3
ORDER BY 1, 3, 2

-- The tables that the role may read
--
-- Each row has a JSON object shaped as `dq_api::schema::Table`. $1 is NULL for all tables, or else
-- what `name_filter` makes of the names that were asked for.
WITH wanted (filter) AS MATERIALIZED (
    -- Another encoding may lack a character or take several bytes for it, so it becomes a wildcard.
    SELECT CASE getdatabaseencoding() WHEN 'UTF8' THEN $1::text
        ELSE regexp_replace($1, '\\u....', '%', 'g') END::json
),
named AS MATERIALIZED (
    SELECT oid FROM pg_class
    WHERE $1 IS NOT NULL AND relkind IN ('r', 'p', 'f', 'v', 'm') AND translate(
        lower(relname::text), (SELECT filter ->> 'upper' FROM wanted), (SELECT filter ->> 'lower' FROM wanted)
    ) LIKE ANY (ARRAY(SELECT json_array_elements_text(filter -> 'patterns') FROM wanted))
),
candidates AS MATERIALIZED (
    SELECT oid, bool_or(is_named) AS is_named FROM (
        SELECT oid, false FROM pg_class WHERE $1 IS NULL AND relkind IN ('r', 'p', 'f', 'v', 'm')
        UNION ALL SELECT oid, true FROM named
        UNION ALL SELECT conrelid, false FROM pg_constraint WHERE confrelid IN (TABLE named)
        UNION ALL SELECT confrelid, false FROM pg_constraint WHERE conrelid IN (TABLE named)
    ) found (oid, is_named)
    GROUP BY oid
),
-- The views that the script for masks made for this role. Each is listed as the table behind it.
masked_views AS MATERIALIZED (
    SELECT DISTINCT v.oid AS view_id, n.nspname AS view_schema, t.oid
    FROM pg_namespace n
    JOIN pg_depend member ON member.refclassid = 'pg_namespace'::regclass::oid AND member.refobjid = n.oid
    JOIN pg_class v ON member.classid = 'pg_class'::regclass::oid AND v.oid = member.objid
    JOIN pg_rewrite r ON r.ev_class = v.oid
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass::oid AND d.objid = r.oid
    JOIN pg_class t ON d.refclassid = 'pg_class'::regclass::oid AND t.oid = d.refobjid
        AND t.relname = v.relname AND t.oid <> v.oid
    WHERE n.nspowner = (SELECT oid FROM pg_roles WHERE rolname = ('dq_masks_' || current_user::text)::name)
      AND (n.nspname = ANY (current_schemas(false)) OR NOT pg_table_is_visible(t.oid))
),
readable AS MATERIALIZED (
    SELECT c.oid, c.relname, c.relkind, n.nspname, t.is_named,
        CASE WHEN pg_table_is_visible(coalesce(view_id, c.oid)) THEN quote_ident(c.relname::text)
            ELSE format('%I.%I', coalesce(view_schema, n.nspname), c.relname) END AS spelled,
        ARRAY(
            SELECT a.attnum FROM pg_attribute a
            WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
                AND CASE WHEN view_id IS NULL THEN has_column_privilege(c.oid, a.attnum, 'SELECT')
                     ELSE a.attname IN (SELECT attname FROM pg_attribute WHERE attrelid = view_id) END
        ) AS columns,
        has_table_privilege(c.oid, 'SELECT') AS whole
    FROM candidates t
    JOIN pg_class c ON c.oid = t.oid
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN masked_views m ON m.oid = c.oid
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
      AND c.oid NOT IN (SELECT view_id FROM masked_views) AND n.nspname <> ('dq_masks_' || current_user::text)::name
        AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
        AND c.relname NOT IN ('pg_stat_statements', 'pg_stat_statements_info')
        -- The condition names both tables, so that it is tested only for the candidates.
        AND CASE WHEN t.oid = c.oid THEN
            has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(coalesce(view_id, c.oid), 'SELECT') END
),
-- Two kinds of table are shown only when they are asked for by name: an extension's own, and a
-- partition or child whose columns the role can read through a table above it.
shown AS MATERIALIZED (
    SELECT * FROM readable t
    WHERE t.is_named OR NOT EXISTS (
        SELECT FROM pg_depend d
        WHERE d.classid = 'pg_class'::regclass::oid AND d.objid = t.oid AND d.deptype = 'e'
    ) AND NOT EXISTS (
        WITH RECURSIVE ancestors (oid) AS (
            SELECT inhparent FROM pg_inherits WHERE inhrelid = t.oid
            UNION
            SELECT unnest(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = ancestors.oid))
            FROM ancestors
        )
        SELECT FROM ancestors p
        WHERE has_schema_privilege((SELECT relnamespace FROM pg_class WHERE oid = p.oid), 'USAGE')
            AND ARRAY(
                SELECT attname FROM pg_attribute WHERE attrelid = t.oid AND attnum = ANY (t.columns)
            ) <@ ARRAY(
                SELECT attname FROM pg_attribute
                WHERE attrelid = p.oid AND has_column_privilege(p.oid, attnum, 'SELECT')
            )
    )
),
keys AS MATERIALIZED (
    SELECT k.conrelid, k.conname, k.contype, other.spelled AS other_table,
        ARRAY(
            SELECT quote_ident(a.attname::text) FROM unnest(k.conkey) WITH ORDINALITY part (number, place)
            JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = part.number
            ORDER BY part.place
        ) AS columns,
        ARRAY(
            SELECT quote_ident(a.attname::text) FROM unnest(k.confkey) WITH ORDINALITY part (number, place)
            JOIN pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = part.number
            ORDER BY part.place
        ) AS other_columns
    FROM pg_constraint k
    JOIN shown own ON own.oid = k.conrelid
    LEFT JOIN shown other ON other.oid = k.confrelid
    WHERE k.conkey <@ own.columns
        AND (k.contype = 'p' OR k.contype = 'f' AND k.confkey <@ other.columns)
),
table_keys AS MATERIALIZED (
    SELECT conrelid,
        min(columns) FILTER (WHERE contype = 'p') AS primary_key,
        json_agg(
            json_build_object('columns', columns, 'other_table', other_table, 'other_columns', other_columns)
            ORDER BY conname
        ) FILTER (WHERE contype = 'f') AS foreign_keys
    FROM keys GROUP BY conrelid
)
SELECT t.nspname, t.relname, translate(json_strip_nulls(json_build_object(
    'name', t.spelled,
    'full_name', '',
    'kind', CASE t.relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned_table'
        WHEN 'f' THEN 'foreign_table' WHEN 'v' THEN 'view' ELSE 'materialized_view' END,
    -- The estimate counts the rows that row security hides, too.
    'rows', CASE
        WHEN t.relkind = 'v' OR row_security_active(t.oid) THEN NULL
        -- A query on a table also reads its partitions or children, so their rows count too.
        ELSE (
            WITH RECURSIVE family (oid) AS (
                SELECT t.oid
                UNION
                SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = family.oid))
                FROM family
            )
            SELECT sum((
                SELECT CASE WHEN c.reltuples >= 0 THEN c.reltuples::float8
                    -- The table was never analysed, which is common for a small one.
                    ELSE nullif(pg_stat_get_live_tuples(c.oid), 0)::float8 END
                FROM pg_class c WHERE c.oid = family.oid AND c.relkind <> 'p'
            ))
            FROM family
        )
    END::bigint,
    'comment', (
        SELECT d.description FROM pg_description d
        WHERE d.objoid = t.oid AND d.classoid = 'pg_class'::regclass::oid AND d.objsubid = 0
    ),
    'columns', ARRAY(
        SELECT json_build_object(
            'name', quote_ident(a.attname::text),
            'type', format_type(a.atttypid, a.atttypmod),
            'nullable', NOT (a.attnotnull OR y.typnotnull),
            'comment', (
                SELECT d.description FROM pg_description d
                WHERE d.objoid = t.oid AND d.classoid = 'pg_class'::regclass::oid
                    AND d.objsubid = a.attnum
            ),
            -- The labels of an enum, a domain over one, or an array of one.
            'values', CASE WHEN y.typcategory IN ('E', 'A') THEN ARRAY(
                SELECT e.enumlabel FROM pg_enum e
                WHERE e.enumtypid IN (y.oid, y.typbasetype, y.typelem) ORDER BY e.enumsortorder
            ) END
        )
        FROM pg_attribute a
        JOIN pg_type y ON y.oid = a.atttypid
        WHERE a.attrelid = t.oid AND a.attnum = ANY (t.columns)
        ORDER BY a.attnum
    ),
    'primary_key', k.primary_key,
    'foreign_keys', k.foreign_keys,
    'indexes', ARRAY(
        SELECT json_build_object(
            -- A partial index promises nothing about the other rows.
            'unique', i.indisunique AND i.indpred IS NULL,
            'columns', ARRAY(
                SELECT pg_get_indexdef(i.indexrelid, place, true)
                FROM generate_series(1, i.indnkeyatts) place
            )
        )
        FROM pg_index i
        WHERE i.indrelid = t.oid AND i.indisvalid AND NOT i.indisprimary
            AND (t.whole OR i.indpred IS NULL AND i.indkey::int2[] <@ t.columns)
        ORDER BY i.indexrelid
    )
-- WIN1252 has five bytes with no character, and the server refuses to send a comment that holds one.
))::text, CASE getdatabaseencoding() WHEN 'WIN1252' THEN convert_from('\x818d8f909d', 'WIN1252') ELSE '' END, '?????')
FROM shown t
LEFT JOIN table_keys k ON k.conrelid = t.oid

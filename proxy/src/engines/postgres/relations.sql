-- One JSON object for each table that the role may read, shaped as `dq_api::schema::Table`.
WITH readable AS MATERIALIZED (
    SELECT c.oid, c.relname, c.relkind, c.reltuples, c.relispartition, n.nspname,
        CASE WHEN pg_table_is_visible(c.oid) THEN quote_ident(c.relname)
            ELSE format('%I.%I', n.nspname, c.relname) END AS spelled,
        ARRAY(
            SELECT a.attnum FROM pg_catalog.pg_attribute a
            WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
                AND has_column_privilege(c.oid, a.attnum, 'SELECT')
        ) AS columns,
        has_table_privilege(c.oid, 'SELECT') AS whole
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm')
        AND n.nspname <> 'information_schema' AND n.nspname !~ '^pg_'
        AND c.relname NOT IN ('pg_stat_statements', 'pg_stat_statements_info')
        AND has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')
),
-- A partition is shown only to a role that can read nothing above it.
shown AS MATERIALIZED (
    SELECT * FROM readable t
    WHERE NOT t.relispartition OR NOT EXISTS (
        SELECT FROM pg_partition_ancestors(t.oid) above
        JOIN pg_catalog.pg_class p ON p.oid = above.relid
        WHERE p.oid <> t.oid AND has_schema_privilege(p.relnamespace, 'USAGE')
            AND has_any_column_privilege(p.oid, 'SELECT')
    )
),
keys AS MATERIALIZED (
    SELECT k.conrelid, k.conname, k.contype, other.spelled AS other_table,
        ARRAY(
            SELECT quote_ident(a.attname) FROM unnest(k.conkey) WITH ORDINALITY part (number, place)
            JOIN pg_catalog.pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = part.number
            ORDER BY part.place
        ) AS columns,
        ARRAY(
            SELECT quote_ident(a.attname) FROM unnest(k.confkey) WITH ORDINALITY part (number, place)
            JOIN pg_catalog.pg_attribute a ON a.attrelid = k.confrelid AND a.attnum = part.number
            ORDER BY part.place
        ) AS other_columns
    FROM pg_catalog.pg_constraint k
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
SELECT t.nspname, t.relname, json_strip_nulls(json_build_object(
    'name', t.spelled,
    'full_name', '',
    'kind', CASE t.relkind WHEN 'r' THEN 'table' WHEN 'p' THEN 'partitioned_table'
        WHEN 'f' THEN 'foreign_table' WHEN 'v' THEN 'view' ELSE 'materialized_view' END,
    -- The estimate counts the rows that row security hides, too.
    'rows', CASE
        WHEN t.relkind = 'v' OR row_security_active(t.oid) THEN NULL
        WHEN t.relkind = 'p' THEN (
            SELECT sum(leaf.reltuples::float8) FROM pg_partition_tree(t.oid) part
            JOIN pg_catalog.pg_class leaf ON leaf.oid = part.relid
            WHERE part.isleaf AND leaf.reltuples >= 0
        )
        WHEN t.reltuples >= 0 THEN t.reltuples
        -- The table was never analysed, which is common for a small one.
        ELSE nullif(pg_stat_get_live_tuples(t.oid), 0)
    END::bigint,
    'comment', (
        SELECT d.description FROM pg_catalog.pg_description d
        WHERE d.objoid = t.oid AND d.classoid = 'pg_catalog.pg_class'::regclass AND d.objsubid = 0
    ),
    'columns', ARRAY(
        SELECT json_build_object(
            'name', quote_ident(a.attname),
            'type', format_type(a.atttypid, a.atttypmod),
            'nullable', NOT (a.attnotnull OR y.typnotnull),
            'comment', (
                SELECT d.description FROM pg_catalog.pg_description d
                WHERE d.objoid = t.oid AND d.classoid = 'pg_catalog.pg_class'::regclass
                    AND d.objsubid = a.attnum
            ),
            -- The labels of an enum, a domain over one, or an array of one.
            'values', CASE WHEN y.typcategory IN ('E', 'A') THEN ARRAY(
                SELECT e.enumlabel FROM pg_catalog.pg_enum e
                WHERE e.enumtypid IN (y.oid, y.typbasetype, y.typelem) ORDER BY e.enumsortorder
            ) END
        )
        FROM pg_catalog.pg_attribute a
        JOIN pg_catalog.pg_type y ON y.oid = a.atttypid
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
        FROM pg_catalog.pg_index i
        WHERE i.indrelid = t.oid AND i.indisvalid AND NOT i.indisprimary
            AND (t.whole OR i.indpred IS NULL AND i.indkey::int2[] <@ t.columns)
        ORDER BY i.indexrelid
    )
))
FROM shown t
LEFT JOIN table_keys k ON k.conrelid = t.oid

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
            -- One member without an estimate is enough to doubt that the table is empty.
            SELECT CASE WHEN sum(rows) > 0 OR count(rows) = count(*) THEN sum(rows) END
            FROM family, LATERAL (
                SELECT CASE WHEN c.reltuples > 0 THEN c.reltuples::float8
                    -- The table was never analysed with rows, which is common for a small one.
                    WHEN pg_stat_get_live_tuples(c.oid) > 0 THEN pg_stat_get_live_tuples(c.oid)
                    WHEN c.reltuples = 0 THEN 0
                    WHEN c.relkind = 'f' OR (SELECT count(*) FROM shown) > 5000 THEN NULL
                    -- Asking for the size would wait for this lock.
                    WHEN c.oid = ANY (ARRAY(SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock')) THEN NULL
                    WHEN pg_relation_size(c.oid) = 0 THEN 0
                END
                FROM pg_class c WHERE c.oid = family.oid AND c.relkind <> 'p' LIMIT 1
            ) member (rows)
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
            'type_detail', CASE WHEN t.is_named THEN (
                -- Domains and arrays are followed down to the type that holds the values.
                WITH RECURSIVE layers (oid, modifier, depth) AS (
                    SELECT a.atttypid, a.atttypmod, 0
                    UNION ALL
                    SELECT CASE WHEN d.typtype = 'd' THEN d.typbasetype ELSE d.typelem END, d.typtypmod, depth + 1
                    FROM layers JOIN pg_type d ON d.oid = layers.oid
                    WHERE d.typtype = 'd' OR d.typcategory = 'A' AND d.typelem <> 0
                )
                SELECT nullif(concat_ws('; ',
                    (
                        SELECT 'domain over ' || format_type(base.oid, base.modifier)
                        FROM layers above JOIN pg_type d ON d.oid = above.oid AND d.typtype = 'd'
                        JOIN layers base ON base.depth = above.depth + 1
                        JOIN pg_type b ON b.oid = base.oid AND b.typtype <> 'd'
                        ORDER BY base.depth LIMIT 1
                    ) || coalesce((
                        SELECT string_agg(' ' || left(pg_get_constraintdef(c.oid, true), 500), '' ORDER BY c.oid)
                        FROM pg_constraint c WHERE c.contypid IN (SELECT oid FROM layers) AND c.contype = 'c'
                    ), ''),
                    CASE
                        WHEN core.typtype = 'c' THEN format('composite (%s): write (%s).field', (
                            SELECT string_agg(
                                format('%I %s', f.attname, format_type(f.atttypid, f.atttypmod)), ', ' ORDER BY f.attnum)
                            FROM pg_attribute f WHERE f.attrelid = core.typrelid AND f.attnum > 0 AND NOT f.attisdropped
                        ), quote_ident(a.attname::text) || CASE y.typcategory WHEN 'A' THEN '[1]' ELSE '' END)
                        WHEN core.typtype IN ('r', 'm') THEN (
                            -- Only PostgreSQL 14 and later have `rngmultitypid`.
                            SELECT format('%s of %s: use @>, lower() and upper()',
                                CASE core.typtype WHEN 'r' THEN 'range' ELSE 'ranges' END, format_type(r.rngsubtype, NULL))
                            FROM pg_range r
                            WHERE r.rngtypid = core.oid OR to_json(r) ->> 'rngmultitypid' = core.oid::text
                        )
                        WHEN core.typtype = 'b' THEN (
                            SELECT format('from the extension %s', x.extname)
                                || coalesce(': ' || obj_description(x.oid, 'pg_extension'), '')
                            FROM pg_depend d JOIN pg_extension x ON x.oid = d.refobjid
                            WHERE d.classid = 'pg_type'::regclass::oid AND d.objid = core.oid AND d.deptype = 'e'
                        )
                    END,
                    CASE WHEN y.typtype <> 'b' AND y.typnamespace <> 'pg_catalog'::regnamespace::oid
                        THEN obj_description(y.oid, 'pg_type') END
                ), '')
                FROM pg_type core WHERE core.oid = (SELECT oid FROM layers ORDER BY depth DESC LIMIT 1)
            ) END,
            'nullable', NOT (a.attnotnull OR y.typnotnull),
            'comment', (
                SELECT d.description FROM pg_description d
                WHERE d.objoid = t.oid AND d.classoid = 'pg_class'::regclass::oid
                    AND d.objsubid = a.attnum
            ),
            -- The labels of an enum, also behind domains and arrays.
            'values', CASE WHEN y.typcategory IN ('E', 'A') THEN ARRAY(
                WITH RECURSIVE layers (oid) AS (
                    SELECT y.oid
                    UNION
                    SELECT (SELECT greatest(typbasetype, typelem) FROM pg_type d WHERE d.oid = layers.oid) FROM layers
                )
                SELECT e.enumlabel FROM pg_enum e
                WHERE e.enumtypid = ANY (ARRAY(TABLE layers)) ORDER BY e.enumsortorder
            ) END
        )
        FROM pg_attribute a
        JOIN pg_type y ON y.oid = a.atttypid
        WHERE a.attrelid = t.oid AND a.attnum = ANY (t.columns)
        ORDER BY a.attnum
    ),
    'usage', CASE WHEN t.is_named THEN array_remove(ARRAY[CASE t.relkind
        WHEN 'p' THEN (
            SELECT format('partitioned by %s: filter on it to read less', pg_get_partkeydef(t.oid))
            FROM pg_partitioned_table p
            WHERE p.partrelid = t.oid AND (t.whole OR p.partattrs::int2[] <@ t.columns)
        )
        WHEN 'f' THEN 'its rows are fetched from elsewhere: filter, and use LIMIT'
        WHEN 'm' THEN (
            SELECT CASE WHEN relispopulated THEN 'its rows are as of its last refresh'
                ELSE 'it was never refreshed, so a query of it fails' END
            FROM pg_class WHERE oid = t.oid
        )
        WHEN 'r' THEN (
            SELECT 'it includes the rows of the tables that inherit from it, unless you write FROM ONLY'
            FROM pg_inherits WHERE inhparent = t.oid LIMIT 1
        )
    END], NULL) END,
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

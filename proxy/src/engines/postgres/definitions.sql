-- The definitions of some tables and views
--
-- $1 is a JSON array of [schema, name], where the schema may be null. Each row has a position in
-- that array, and a JSON object shaped as `catalog::Definition`. $2 limits the descendants.
SELECT wanted.place - 1, json_build_object(
    'name', format('%I.%I', c.nspname, c.relname),
    'is_stand_in', c.oid <> named.oid,
    'columns', ARRAY(
        SELECT json_build_object(
            'name', a.attname,
            'is_in_star', a.attnum > 0,
            -- The expression's stored form is searched, because printing it would lock the table.
            'sources', ARRAY(
                SELECT source.attname FROM pg_attrdef d
                JOIN pg_attribute source ON source.attrelid = d.adrelid
                WHERE a.attgenerated <> '' AND d.adrelid = c.oid AND d.adnum = a.attnum
                    AND strpos(d.adbin::text, format(':varattno %s ', source.attnum)) > 0
            )
        )
        FROM pg_attribute a
        WHERE a.attrelid = c.oid AND NOT a.attisdropped AND (
            c.oid = named.oid OR a.attname = ANY (ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = named.oid))
        )
        ORDER BY a.attnum < 0, a.attnum
    ),
    'content', CASE
        -- The planner's statistics hold sample values of other tables.
        WHEN c.nspname = 'pg_catalog' AND c.relname ~ '^pg_(stats|statistic$|statistic_ext_data$)'
            THEN '"Opaque"'::json
        WHEN c.relkind NOT IN ('v', 'm') OR c.nspname IN ('pg_catalog', 'information_schema')
            THEN '"Stored"'::json
        ELSE json_build_object('View', json_build_object(
            'sql', coalesce(pg_get_viewdef(c.oid), ''),
            -- With security_invoker the caller needs every column that the view names. A function
            -- that returns a set adds rows, even if its output column is not used.
            'is_read_whole', EXISTS (
                SELECT FROM pg_options_to_table(c.reloptions)
                WHERE CASE WHEN option_name = 'security_invoker' THEN option_value::boolean END
            ) OR (
                -- With EXISTS, the planner may search the text of every view in the database.
                SELECT strpos(r.ev_action::text, ':hasTargetSRFs true') > 0
                FROM pg_rewrite r WHERE r.ev_class = c.oid AND r.rulename = '_RETURN'
            )
        ))
    END,
    'ancestors', ARRAY(
        WITH RECURSIVE above (oid) AS (
            SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
            UNION
            SELECT unnest(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = above.oid))
            FROM above
        )
        SELECT json_build_object(
            'name', (pg_identify_object('pg_class'::regclass, above.oid, 0)).identity,
            'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = above.oid)
        )
        FROM above
    ),
    'descendants', ARRAY(
        WITH RECURSIVE below (oid) AS (
            SELECT c.oid WHERE c.relhassubclass
            UNION
            SELECT unnest(ARRAY(
                SELECT inhrelid FROM pg_inherits WHERE inhparent = below.oid LIMIT $2::int
            ))
            FROM below
        )
        SELECT (pg_identify_object('pg_class'::regclass, oid, 0)).identity
        FROM below WHERE oid <> c.oid LIMIT $2::int
    )
)
FROM json_array_elements($1::json) WITH ORDINALITY wanted (name, place),
-- The LIMIT makes this one lookup in an index for each name, however many tables there are.
LATERAL (
    SELECT t.oid, t.relname, n.nspowner
    FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
    WHERE t.relname = (wanted.name ->> 1)::name AND CASE
        WHEN wanted.name ->> 0 IS NULL THEN pg_table_is_visible(t.oid)
        ELSE n.nspname = (wanted.name ->> 0)::name END
    LIMIT 1
) named,
-- A view that the script for masks made for this role is defined as the table behind it.
LATERAL (
    SELECT t.oid, t.relname, t.relkind, t.reloptions, t.relhassubclass, n.nspname
    FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
    WHERE t.oid = CASE
        WHEN pg_get_userbyid(named.nspowner) <> ('dq_masks_' || current_user::text)::name THEN named.oid
        ELSE coalesce((
            SELECT d.refobjid FROM pg_rewrite r
            JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass::oid AND d.objid = r.oid
            WHERE r.ev_class = named.oid AND d.refclassid = 'pg_class'::regclass::oid
                AND d.refobjid <> named.oid
                AND (SELECT relname FROM pg_class WHERE oid = d.refobjid) = named.relname
            LIMIT 1
        ), named.oid) END
    LIMIT 1
) c

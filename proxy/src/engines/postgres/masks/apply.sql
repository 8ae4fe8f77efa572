-- The key is made here, once, and never leaves the database. It is kept as HMAC's two padded keys.
DO $$
DECLARE
    secret bytea := sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));
    inner_key bytea := decode(repeat('36', 64), 'hex');
    outer_key bytea := decode(repeat('5c', 64), 'hex');
BEGIN
    IF to_regclass('dq_masks.key') IS NOT NULL THEN
        RETURN;
    END IF;
    FOR place IN 0..31 LOOP
        inner_key := set_byte(inner_key, place, get_byte(inner_key, place) # get_byte(secret, place));
        outer_key := set_byte(outer_key, place, get_byte(outer_key, place) # get_byte(secret, place));
    END LOOP;
    CREATE SCHEMA IF NOT EXISTS dq_masks;
    CREATE TABLE dq_masks.key (inner_key bytea NOT NULL, outer_key bytea NOT NULL);
    INSERT INTO dq_masks.key VALUES (inner_key, outer_key);
    ANALYZE dq_masks.key;
    CREATE TABLE IF NOT EXISTS dq_masks.revoked (
        login name, relation regclass, had_whole_table boolean, kept name[], taken name[], listed_as text
    );
    -- A database that publishes all tables refuses a DELETE without this.
    ALTER TABLE dq_masks.revoked REPLICA IDENTITY FULL;
END $$;

-- The SQL for a column's value as text, as dq prints it. A time with a zone is given in UTC, so
-- that its pseudonym does not depend on the session.
CREATE FUNCTION pg_temp.value_sql(relation regclass, column_name name) RETURNS text
LANGUAGE sql AS $$
    SELECT format(CASE
        WHEN base IN ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype) THEN 't.%I::text'
        WHEN base = 'timestamptz'::regtype THEN $sql$(t.%I AT TIME ZONE 'UTC')::text || '+00'$sql$
        ELSE 'CASE num_nulls(t.%1$I) WHEN 0 THEN concat(t.%1$I) END'
    END, column_name)
    FROM pg_attribute JOIN pg_type y ON y.oid = atttypid, coalesce(nullif(typbasetype, 0), y.oid) base
    WHERE attrelid = relation AND attname = column_name
$$;

-- The SQL for a column's pseudonym. The key is read by subqueries, so that no plan shows it.
CREATE FUNCTION pg_temp.pseudonym_sql(relation regclass, column_name name, domain text) RETURNS text
LANGUAGE sql AS $$
    SELECT format(
        $sql$(%L || left(encode(sha256((SELECT outer_key FROM dq_masks.key) || sha256(
            (SELECT inner_key FROM dq_masks.key) || convert_to(%L || (%s), %L))), 'hex'), 16))$sql$,
        domain || '_', domain || ':', pg_temp.value_sql(relation, column_name), getdatabaseencoding())
$$;

-- Takes every right on a table or view from all but its owner and the owners of masked views.
-- Default privileges may have given some.
CREATE FUNCTION pg_temp.make_private(relation regclass) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    holder text;
BEGIN
    FOR holder IN SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
                  FROM pg_class c, aclexplode(relacl)
                  WHERE c.oid = relation AND grantee <> relowner
                    AND shobj_description(grantee, 'pg_authid') IS DISTINCT FROM 'Owns the masked views of dq'
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', relation, holder);
    END LOOP;
END $$;

-- A rule holds for a table's partitions and children too, unless one has a rule of its own.
CREATE TEMP TABLE protected ON COMMIT DROP AS
WITH RECURSIVE family (login, listed_as, relation, column_name, domain, depth) AS (
    SELECT login, listed_as, listed_as::regclass, column_name, domain, 0
    FROM rules, format('%I.%I', schema_name, table_name) listed_as
    UNION ALL
    SELECT login, listed_as, inhrelid::regclass, column_name, domain, depth + 1
    FROM family JOIN pg_inherits ON inhparent = relation
)
SELECT DISTINCT ON (login, relation, column_name) *, depth = 0 AS is_listed
FROM family ORDER BY login, relation, column_name, depth;

-- Each login gets a role that owns its views. That role is a member of the login, so it has the
-- login's other grants and the login's row security. It cannot log in.
DO $$
DECLARE
    it record;
BEGIN
    FOR it IN SELECT * FROM protected WHERE pg_temp.existing_columns(relation, ARRAY[column_name]) = '{}' LOOP
        RAISE '% has no column %: correct dq.toml, and print this script again', it.relation, it.column_name;
    END LOOP;
    -- A table that was renamed or detached still holds the values, and has just got its grant back.
    FOR it IN
        SELECT * FROM given_back
        WHERE (login, listed_as) IN (SELECT login, listed_as FROM protected)
          AND (login, relation) NOT IN (SELECT login, relation FROM protected)
          AND has_any_column_privilege(login, relation, 'SELECT')
    LOOP
        RAISE '% was masked as %, and would become readable: list its columns in dq.toml, or REVOKE SELECT ON % FROM %',
            it.relation, it.listed_as, it.relation, quote_ident(it.login);
    END LOOP;
    PERFORM pg_temp.make_private('dq_masks.key'), pg_temp.make_private('dq_masks.revoked');

    FOR it IN SELECT * FROM logins WHERE login IN (SELECT login FROM rules) LOOP
        IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = it.view_owner) THEN
            EXECUTE format('CREATE ROLE %I NOLOGIN IN ROLE %I', it.view_owner, it.login);
            EXECUTE format('COMMENT ON ROLE %I IS %L', it.view_owner, 'Owns the masked views of dq');
        END IF;
        EXECUTE format($sql$
            GRANT %1$I TO CURRENT_USER;
            GRANT SELECT ON dq_masks.key TO %1$I;
            CREATE SCHEMA %1$I AUTHORIZATION %1$I;
            GRANT USAGE ON SCHEMA %1$I TO %2$I;

            -- dq searches for tables along this path, where each schema follows its masked views.
            CREATE VIEW %1$I.search_path AS
            SELECT string_agg(quote_ident(%3$L || name) || ', ' || quote_ident(name), ', ' ORDER BY place) AS path
            FROM unnest(current_schemas(false)) WITH ORDINALITY schemas (name, place);
            ALTER VIEW %1$I.search_path OWNER TO %1$I;
            GRANT SELECT ON %1$I.search_path TO %2$I;
        $sql$, it.view_owner, it.login, 'dq_' || it.login || '_');
    END LOOP;
END $$;

-- For each table: make the view, and then take the real columns from the login.
DO $$
DECLARE
    it record;
    view_name text;
    select_list text;
    had_whole_table boolean;
    had name[];
    kept name[];
BEGIN
    FOR it IN
        SELECT login, view_owner, relation, relname, relowner, relacl, relnamespace,
               relkind IN ('r', 'p', 'm') AS is_stored, ('dq_' || login || '_' || nspname)::name AS view_schema,
               needs_view, columns, listed_as
        FROM (
            SELECT login, relation, bool_or(is_listed) AS needs_view, array_agg(column_name) AS columns,
                   min(listed_as) AS listed_as
            FROM protected GROUP BY login, relation
        ) tables
        JOIN logins USING (login) JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace
    LOOP
        -- The view has only the columns that the login can read now.
        SELECT string_agg(CASE WHEN domain IS NULL THEN format('t.%I', attname)
            ELSE format('%s COLLATE "default" AS %I', pg_temp.pseudonym_sql(it.relation, attname, domain), attname)
        END, ', ' ORDER BY attnum) INTO select_list
        FROM pg_attribute
        LEFT JOIN protected p ON p.login = it.login AND p.relation = attrelid AND p.column_name = attname
        WHERE attrelid = it.relation AND attnum > 0 AND NOT attisdropped
          AND (p.column_name IS NULL OR domain IS NOT NULL)
          AND has_column_privilege(it.login, attrelid, attnum, 'SELECT')
          AND has_schema_privilege(it.login, it.relnamespace, 'USAGE');

        IF it.needs_view AND select_list IS NOT NULL THEN
            IF NOT EXISTS (
                SELECT FROM pg_namespace WHERE nspname = it.view_schema AND pg_get_userbyid(nspowner) = it.view_owner
            ) THEN
                EXECUTE format('CREATE SCHEMA %1$I AUTHORIZATION %2$I; GRANT USAGE ON SCHEMA %1$I TO %3$I',
                    it.view_schema, it.view_owner, it.login);
            END IF;
            view_name := format('%I.%I', it.view_schema, it.relname);
            -- The condition is always true. It prevents a scan of an index alone, which would
            -- return the rows in the order of the real values.
            EXECUTE format('CREATE VIEW %s AS SELECT %s FROM %s t %s', view_name, select_list, it.relation,
                CASE WHEN it.is_stored THEN $sql$WHERE t.ctid <> '(0,0)'$sql$ END);
            EXECUTE format('ALTER VIEW %s OWNER TO %I', view_name, it.view_owner);
            PERFORM pg_temp.make_private(view_name::regclass);
            EXECUTE format('GRANT SELECT ON %s TO %I', view_name, it.login);
            PERFORM pg_temp.grant_columns(it.relation, ARRAY(
                SELECT column_name FROM protected
                WHERE login = it.login AND relation = it.relation AND domain IS NOT NULL
                UNION ALL SELECT 'ctid' WHERE it.is_stored
            ), it.view_owner);
            -- From this comment, dq can tell if the view or the configuration has changed since.
            EXECUTE format('COMMENT ON VIEW %s IS %L', view_name, (
                SELECT 'Made by dq: ' || encode(sha256(convert_to(ev_action::text || (
                    SELECT string_agg(column_name || '=' || coalesce(domain, ''), ',' ORDER BY column_name)
                    FROM protected WHERE login = it.login AND relation = it.relation AND is_listed
                ), getdatabaseencoding())), 'hex')
                FROM pg_rewrite WHERE ev_class = view_name::regclass
            ));
        END IF;

        had_whole_table := EXISTS (
            SELECT FROM aclexplode(it.relacl)
            WHERE privilege_type = 'SELECT' AND grantor = it.relowner AND pg_get_userbyid(grantee) = it.login
        );
        -- `ctid` is kept, so that a later REVOKE leaves a trace even if every column is masked.
        had := CASE WHEN had_whole_table THEN ARRAY(
            SELECT attname FROM pg_attribute
            WHERE attrelid = it.relation AND NOT attisdropped AND (attnum > 0 OR attname = 'ctid')
        ) ELSE pg_temp.granted_columns(it.relation, it.login) END;
        CONTINUE WHEN NOT had && it.columns OR pg_get_userbyid(it.relowner) = it.login;
        kept := ARRAY(SELECT unnest(had) EXCEPT SELECT unnest(it.columns));
        EXECUTE format('REVOKE SELECT ON %s FROM %I', it.relation, it.login);
        PERFORM pg_temp.grant_columns(it.relation, kept, it.login);
        INSERT INTO dq_masks.revoked
        VALUES (it.login, it.relation, had_whole_table, kept,
            ARRAY(SELECT unnest(had) EXCEPT SELECT unnest(kept)), it.listed_as);
    END LOOP;

    FOR it IN SELECT * FROM logins WHERE login IN (SELECT login FROM rules) LOOP
        EXECUTE format('REVOKE %I FROM CURRENT_USER', it.view_owner);
    END LOOP;
END $$;

-- The login that reveals gets two views: each pseudonym with its value, and the key.
DO $$
DECLARE
    it record;
BEGIN
    FOR it IN
        SELECT schema_name, login, string_agg(format(
            'SELECT %L::text AS domain, %s COLLATE "C" AS pseudonym, (%s) COLLATE "C" AS value FROM %s t',
            domain, pg_temp.pseudonym_sql(relation, column_name, domain), pg_temp.value_sql(relation, column_name), relation
        ), ' UNION ALL ') AS query
        FROM reveal, (SELECT DISTINCT relation, column_name, domain FROM protected WHERE is_listed) masked
        WHERE login IS NOT NULL AND domain IS NOT NULL
          -- Such a view would need the revealing login's own rights, and so fail every reveal.
          AND NOT EXISTS (
              SELECT FROM pg_class c, pg_options_to_table(c.reloptions)
              WHERE c.oid = relation AND CASE option_name WHEN 'security_invoker' THEN option_value::boolean END
          )
        GROUP BY schema_name, login
    LOOP
        EXECUTE format('CREATE SCHEMA %1$I; CREATE VIEW %1$I.pseudonyms AS %2$s; CREATE VIEW %1$I.key AS TABLE dq_masks.key',
            it.schema_name, it.query);
        PERFORM pg_temp.make_private(format('%I.%I', it.schema_name, view_name)::regclass)
        FROM unnest('{pseudonyms,key}'::text[]) view_name;
        EXECUTE format('GRANT USAGE ON SCHEMA %1$I TO %2$I; GRANT SELECT ON %1$I.pseudonyms, %1$I.key TO %2$I',
            it.schema_name, it.login);
    END LOOP;
END $$;

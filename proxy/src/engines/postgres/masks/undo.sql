-- The columns of a table on which its owner has granted SELECT to the login, one by one.
CREATE FUNCTION pg_temp.granted_columns(relation regclass, login name) RETURNS name[]
LANGUAGE sql AS $$
    SELECT ARRAY(
        SELECT attname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid, aclexplode(attacl)
        WHERE c.oid = relation AND NOT attisdropped AND privilege_type = 'SELECT'
          AND grantor = relowner AND pg_get_userbyid(grantee) = login
    )
$$;

-- Those of `names` that the table has now.
CREATE FUNCTION pg_temp.existing_columns(relation regclass, names name[]) RETURNS name[]
LANGUAGE sql AS $$
    SELECT ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = relation AND attname = ANY (names))
$$;

CREATE FUNCTION pg_temp.grant_columns(relation regclass, names name[], login name) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    column_name name;
BEGIN
    FOREACH column_name IN ARRAY names LOOP
        EXECUTE format('GRANT SELECT (%I) ON %s TO %I', column_name, relation, login);
    END LOOP;
END $$;

-- Remove the views of an earlier run.
DO $$
DECLARE
    it record;
BEGIN
    FOR it IN SELECT schema_name FROM reveal JOIN pg_namespace ON nspname = schema_name LOOP
        EXECUTE format('DROP VIEW IF EXISTS %1$I.pseudonyms, %1$I.key; DROP SCHEMA %1$I', it.schema_name);
    END LOOP;

    FOR it IN SELECT view_owner, shobj_description(oid, 'pg_authid') AS comment
              FROM logins JOIN pg_roles ON rolname = view_owner LOOP
        IF it.comment IS DISTINCT FROM 'Owns the masked views of dq' THEN
            RAISE 'dq needs the name % for a role of its own', it.view_owner;
        END IF;
        EXECUTE format('GRANT %I TO CURRENT_USER', it.view_owner);
        -- Each of dq's queries reads this view first. So this waits for the queries that are
        -- running, and no new one can start while the real columns are readable.
        EXECUTE format('DROP VIEW IF EXISTS %I.search_path', it.view_owner);
        EXECUTE format('DROP OWNED BY %I', it.view_owner);
        BEGIN
            EXECUTE format('DROP ROLE %I', it.view_owner);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            -- The login has masks in another database too.
            EXECUTE format('REVOKE %I FROM CURRENT_USER', it.view_owner);
        END;
    END LOOP;
END $$;

-- Give back the grants that an earlier run took, unless the table was restricted since.
CREATE TEMP TABLE given_back (login name, relation regclass, listed_as text) ON COMMIT DROP;
DO $$
DECLARE
    it record;
    kept name[];
    held name[];
BEGIN
    IF to_regclass('dq_masks.revoked') IS NULL THEN
        RETURN;
    END IF;
    FOR it IN DELETE FROM dq_masks.revoked WHERE login IN (SELECT login FROM logins) RETURNING * LOOP
        INSERT INTO given_back VALUES (it.login, it.relation, it.listed_as);
        kept := pg_temp.existing_columns(it.relation, it.kept);
        held := pg_temp.granted_columns(it.relation, it.login);
        IF it.had_whole_table AND kept && held AND kept <@ held THEN
            EXECUTE format('REVOKE SELECT ON %1$s FROM %2$I; GRANT SELECT ON %1$s TO %2$I', it.relation, it.login);
        ELSIF kept && held OR kept = '{}' THEN
            PERFORM pg_temp.grant_columns(it.relation, pg_temp.existing_columns(it.relation, it.taken), it.login);
        END IF;
    END LOOP;
END $$;

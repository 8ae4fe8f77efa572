-- Makes a change, runs a statement as a role, and undoes the change. Gives the error if it is denied.
CREATE FUNCTION pg_temp.denial(change text, grantee text, statement text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE change;
    PERFORM set_config('role', grantee, true);
    EXECUTE statement;
    RAISE SQLSTATE 'DQ000';
EXCEPTION
    WHEN SQLSTATE 'DQ000' THEN RETURN NULL;
    WHEN insufficient_privilege THEN RETURN SQLERRM;
END $$;

-- Runs a query as a role that has only its logged columns, and then takes away each one that the
-- query reads directly. The caller rolls the grants back.
CREATE FUNCTION pg_temp.try_grants(statement text, grantee text, reads jsonb)
RETURNS TABLE (verdict text, detail text) LANGUAGE plpgsql AS $$
DECLARE
    entry record;
    direct text[] := '{}';
    -- To count a table's rows takes any one of its columns. Two are tried, one at a time.
    stand_ins text[] := '{"", ""}';
BEGIN
    FOR entry IN
        SELECT c.oid::regclass AS relation, c.relnatts, r.columns, r.via
        FROM jsonb_to_recordset(reads) r ("table" text, columns text[], via text[])
        JOIN (pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace)
            ON c.relname = split_part(r.table, '.', 2)::name AND n.nspname = split_part(r.table, '.', 1)
        WHERE n.nspname NOT IN ('pg_catalog', 'information_schema')
    LOOP
        FOREACH detail IN ARRAY entry.columns LOOP
            detail := format('SELECT (%I) ON %s', detail, entry.relation);
            EXECUTE format('GRANT %s TO %I', detail, grantee);
            direct := direct || ARRAY(SELECT detail WHERE entry.via IS NULL);
        END LOOP;
        CONTINUE WHEN entry.columns <> '{}';
        FOR i IN 1..2 LOOP
            stand_ins[i] := stand_ins[i] || format('GRANT SELECT (%I) ON %s TO %I;', attname, entry.relation, grantee)
            FROM pg_attribute WHERE attrelid = entry.relation AND attnum = (ARRAY[1, entry.relnatts])[i];
        END LOOP;
    END LOOP;

    RETURN QUERY SELECT 'denied', error
    FROM (SELECT DISTINCT unnest(stand_ins)) one (stand_in), pg_temp.denial(stand_in, grantee, statement) error
    WHERE error IS NOT NULL;
    RETURN QUERY SELECT CASE WHEN error IS NULL THEN 'unneeded' ELSE 'needed' END, privilege
    FROM unnest(direct) privilege, pg_temp.denial(
        format('%s REVOKE %s FROM %I', stand_ins[1], privilege, grantee), grantee, statement
    ) error;
END $$;

-- Creates a login for dq that can read one schema and nothing more. Run it with psql in the
-- source's database, as a user who may create roles and grant on the schema's tables:
--
--     psql -d shop -v role=analyst -v schema=public -f create-role.sql
--     psql -d shop -c '\password analyst'
--
-- For less than a whole schema, REVOKE SELECT on a table and GRANT SELECT (column, …) instead.
-- `dq-proxy check` reports whatever else the role can do.
--
-- Run it again to add another schema, or the tables and views that were made since. It keeps your
-- restrictions: in a schema that the role already has, it grants only what has never had a GRANT or
-- REVOKE, and no partition or child table. It prints what it grants and what it leaves.
-- A table that was dropped and made again looks new, and so does one without grants after a restore.

\set ON_ERROR_STOP on
\if :{?role}
\else
    DO $$ BEGIN RAISE 'name the role to create: -v role=NAME'; END $$;
\endif
\if :{?schema}
\else
    \set schema public
\endif

BEGIN;

-- A role that this script did not make is left alone: it may be an application's own.
SELECT NOT EXISTS (
    SELECT FROM pg_roles
    WHERE rolname = :'role' AND shobj_description(oid, 'pg_authid') = 'A read-only login for dq'
) AS is_new \gset
\if :is_new
    CREATE ROLE :"role" LOGIN NOSUPERUSER NOCREATEDB NOCREATEROLE NOREPLICATION NOBYPASSRLS;
    COMMENT ON ROLE :"role" IS 'A read-only login for dq';
    ALTER ROLE :"role" SET default_transaction_read_only = on;
\endif

SELECT oid AS role_id FROM pg_roles WHERE rolname = :'role' \gset
SELECT EXISTS (
    SELECT FROM pg_namespace n
    WHERE nspname = :'schema' AND :role_id::oid IN (
        SELECT (aclexplode(n.nspacl)).grantee
        UNION ALL SELECT (aclexplode(relacl)).grantee FROM pg_class WHERE relnamespace = n.oid
    )
) AS has_schema \gset

GRANT CONNECT ON DATABASE :"DBNAME" TO :"role";
GRANT USAGE ON SCHEMA :"schema" TO :"role";

SELECT string_agg(format('%I.%I', nspname, relname), ', ' ORDER BY relname) AS tables
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = :'schema' AND relkind IN ('r', 'p', 'f', 'v', 'm')
    AND NOT EXISTS (
        SELECT FROM pg_attribute, aclexplode(attacl) WHERE attrelid = c.oid AND grantee = :role_id::oid
    )
    AND NOT (:'has_schema' AND (relacl IS NOT NULL OR c.oid IN (SELECT inhrelid FROM pg_inherits)))
\gset
\if :{?tables}
    GRANT SELECT ON :tables TO :"role";
    \echo Granted: :tables
\endif

SELECT relname AS "not granted in full"
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname = :'schema' AND relkind IN ('r', 'p', 'f', 'v', 'm')
    AND NOT has_table_privilege(:role_id::oid, c.oid, 'SELECT')
ORDER BY relname;

-- Tables made later stay unreadable until this is run again. To grant them in advance:
--     ALTER DEFAULT PRIVILEGES FOR ROLE their_owner IN SCHEMA public GRANT SELECT ON TABLES TO analyst;

COMMIT;

-- Creates a login for dq that can read one schema and nothing more. Run it with psql in the
-- source's database, as a user who may create roles and grant on the schema's tables:
--
--     psql -d shop -v role=analyst -v schema=public -f create-role.sql
--     psql -d shop -c '\password analyst'
--
-- Run it again to add another schema. For less than a whole schema, REVOKE SELECT on a table and
-- GRANT SELECT (column, …) instead. `dq-proxy check` reports whatever else the role can do.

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

GRANT CONNECT ON DATABASE :"DBNAME" TO :"role";
GRANT USAGE ON SCHEMA :"schema" TO :"role";
GRANT SELECT ON ALL TABLES IN SCHEMA :"schema" TO :"role";

-- Tables made later stay unreadable until this is run again. To grant them in advance:
--     ALTER DEFAULT PRIVILEGES FOR ROLE their_owner IN SCHEMA public GRANT SELECT ON TABLES TO analyst;

COMMIT;

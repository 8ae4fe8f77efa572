-- Lets row security policies ask who dq's caller is. Run it in the source's database, as a user
-- who may create a schema there and is not one of dq's roles. Running it again is harmless.
--
--     psql -d shop -f row-security.sql
--
-- Then set `row_security = true` for the source, and write policies such as:
--
--     ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
--     CREATE POLICY own_orders ON orders FOR SELECT TO analyst
--         USING (owner = (SELECT dq.subject()) AND (SELECT dq.issuer()) = 'corp');
--
-- dq opens each statement with a comment that names the caller, and these functions read it back.
-- A setting would not do, since a query can change one. This holds only while nothing but dq can
-- log in as the role.

BEGIN;

CREATE SCHEMA IF NOT EXISTS dq;
GRANT USAGE ON SCHEMA dq TO PUBLIC;

-- Keep every function here PARALLEL RESTRICTED: inside a parallel worker, current_query() can be
-- text that the caller chose.

-- The issuer, subject, email and groups, in hex. NULL unless dq's comment starts the statement.
CREATE OR REPLACE FUNCTION dq.mark() RETURNS text[]
LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
    SELECT regexp_match(
        split_part(current_query(), '*/', 1),
        '^/[*] dq query=[0-9a-f-]+ issuer=([0-9a-f]*) subject=([0-9a-f]*) email=([0-9a-f]*) groups=([0-9a-f,]*) $'
    )
$$;

-- The issuer's name in dq's configuration.
CREATE OR REPLACE FUNCTION dq.issuer() RETURNS text
LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
    SELECT convert_from(decode((dq.mark())[1], 'hex'), 'UTF8')
$$;

-- The token's subject, which is unique only within its issuer.
CREATE OR REPLACE FUNCTION dq.subject() RETURNS text
LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
    SELECT convert_from(decode((dq.mark())[2], 'hex'), 'UTF8')
$$;

-- The caller's email, or NULL unless it is verified.
CREATE OR REPLACE FUNCTION dq.email() RETURNS text
LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
    SELECT convert_from(decode(nullif((dq.mark())[3], ''), 'hex'), 'UTF8')
$$;

-- The caller's groups. The array is empty for a caller who is in none.
CREATE OR REPLACE FUNCTION dq.groups() RETURNS text[]
LANGUAGE sql STABLE PARALLEL RESTRICTED SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT convert_from(decode(part[1], 'hex'), 'UTF8')
        FROM regexp_matches(mark[4], '([0-9a-f]*),', 'g') AS part
    )
    FROM dq.mark() AS mark
    WHERE mark IS NOT NULL
$$;

GRANT EXECUTE ON FUNCTION dq.mark, dq.issuer, dq.subject, dq.email, dq.groups TO PUBLIC;

COMMIT;

-- The key of the pseudonyms, as HMAC's two padded keys. It never leaves the database.
CREATE TABLE IF NOT EXISTS pseudonym_key (id int PRIMARY KEY, inner_key varbinary(64), outer_key varbinary(64))//

-- The rules that are in force. `checksum` is that of the view's definition.
CREATE TABLE IF NOT EXISTS protected (
    id serial PRIMARY KEY, account text, marker text, db text, tbl text, col text, domain text, view_db text, checksum text
)//

-- The grants that the script has taken from an account, and those that it has given in exchange.
-- Stage 1 exchanges a grant on a database for grants on its tables, and stage 2 the grants on a
-- table for one on its view. Stage 3 only gives. The rows are written before the grants change, so
-- a run that stops anywhere can be repeated or undone.
CREATE TABLE IF NOT EXISTS exchanges (
    id serial PRIMARY KEY, stage int, account varchar(400), item varchar(300), what varchar(400),
    side enum('taken', 'given'), was_held boolean DEFAULT FALSE
)//

-- The other tables last for one run.
DROP TABLE IF EXISTS accounts, rules, table_columns, table_indexes, held, steps//
CREATE TABLE accounts (account varchar(400) PRIMARY KEY)//
CREATE TABLE rules LIKE protected//
CREATE TABLE table_columns (
    id serial PRIMARY KEY, db text, tbl text, col text, position int, table_sql text, column_sql text, text_sql text,
    is_generated boolean, is_key boolean, is_partition_key boolean
)//
CREATE TABLE table_indexes (id serial PRIMARY KEY, db text, tbl text, name text, col text)//
CREATE TABLE held (
    id serial PRIMARY KEY, account varchar(400), privilege text, db text, tbl text, col text,
    object varchar(300), what varchar(400), KEY (what), KEY (object)
)//
CREATE TABLE steps (id serial PRIMARY KEY, statement longtext)//

-- Runs the statements in `steps`, in order.
DROP PROCEDURE IF EXISTS run_steps//
CREATE PROCEDURE run_steps() SQL SECURITY INVOKER
BEGIN
    WHILE EXISTS (SELECT 1 FROM steps) DO
        SELECT id, statement INTO @dq_step, @dq_statement FROM steps ORDER BY id LIMIT 1;
        PREPARE step FROM @dq_statement;
        EXECUTE step;
        DELETE FROM steps WHERE id = @dq_step;
    END WHILE;
END//

-- Fills `held` with the accounts' own grants. `what` is a grant as GRANT and REVOKE spell it.
DROP PROCEDURE IF EXISTS read_grants//
CREATE PROCEDURE read_grants() SQL SECURITY INVOKER
BEGIN
    DELETE FROM held;
    INSERT INTO held (account, privilege, db, tbl, col)
    SELECT account, privilege, db, tbl, col FROM accounts JOIN (
        SELECT grantee, privilege_type AS privilege, table_schema AS db, table_name AS tbl, column_name AS col
        FROM information_schema.column_privileges
        UNION ALL SELECT grantee, privilege_type, table_schema, table_name, NULL FROM information_schema.table_privileges
        UNION ALL SELECT grantee, privilege_type, table_schema, NULL, NULL FROM information_schema.schema_privileges
        UNION ALL SELECT grantee, privilege_type, NULL, NULL, NULL FROM information_schema.user_privileges
    ) grants ON grantee = account;
    UPDATE held SET object = CONCAT(
        IFNULL(CONCAT('`', REPLACE(db, '`', '``'), '`'), '*'), '.', IFNULL(CONCAT('`', REPLACE(tbl, '`', '``'), '`'), '*'));
    UPDATE held SET what = CONCAT(privilege, IFNULL(CONCAT(' (`', REPLACE(col, '`', '``'), '`)'), ''), ' ON ', object);
END//

-- Adds an account. Without a host, it adds each account of that name that has masks.
DROP PROCEDURE IF EXISTS add_account//
CREATE PROCEDURE add_account(user_name text, host_name text) SQL SECURITY INVOKER
BEGIN
    IF host_name IS NULL THEN
        REPLACE INTO accounts SELECT account FROM protected WHERE LOCATE(CONCAT(QUOTE(user_name), '@'), account) = 1;
    ELSE
        REPLACE INTO accounts VALUES (CONCAT(QUOTE(user_name), '@', QUOTE(host_name)));
    END IF;
END//

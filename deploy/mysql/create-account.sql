-- Creates an account for dq that can read one database and nothing more, and prints its new
-- password. Run it in that database, as a user who may create users and grant on it:
--
--     (umask 077; set -C; mysql -N shop \
--         --init-command="SET @account = 'analyst', @host = '10.0.0.%'" \
--         < create-account.sql > analyst.password)
--
-- `set -C` stops the shell from emptying a password file that exists. @host is where dq connects
-- from; without it, anywhere. An account that exists keeps its password and its grants, so running
-- this again undoes no restriction. For less than a whole database, REVOKE this grant and GRANT
-- SELECT on tables or columns. `dq-proxy check` reports whatever else the account can do.
-- It needs MySQL 8 or MariaDB 10.10.

SET sql_mode = 'STRICT_ALL_TABLES';

SET @login = CONCAT('`', REPLACE(@account, '`', '``'), '`@`', REPLACE(IFNULL(@host, '%'), '`', '``'), '`');
-- The ending is for the plugins that insist on every kind of character.
SET @password = CONCAT(HEX(RANDOM_BYTES(16)), '-dq1');

-- In a grant, _ and % are wildcards, unless MySQL has partial_revokes.
SET @scope = REPLACE(REPLACE(REPLACE(DATABASE(), '\\', '\\\\'), '_', '\\_'), '%', '\\%')
    /*!80016 , @unescaped = IF(@@partial_revokes, DATABASE(), NULL) */;
SET @scope = CONCAT('`', REPLACE(IFNULL(@unescaped, @scope), '`', '``'), '`.*');

-- SHOW VIEW lets `dq explain` plan a query of a view.
SET @create = CONCAT('CREATE USER ', @login, ' IDENTIFIED BY ', QUOTE(@password));
SET @grant = IFNULL(CONCAT('GRANT SELECT, SHOW VIEW ON ', @scope, ' TO ', @login),
    'Name the database on the command line, and SET @account');
-- This fails before anything is created if the database or @account is missing.
PREPARE grant_reading FROM @grant;
PREPARE create_account FROM @create;
EXECUTE create_account;

-- Some clients carry on after an error. The grant is only for an account that was created just now.
SET @created = (@@error_count = 0);
SET @grant = IF(@created, @grant, 'DO 0');
PREPARE grant_reading FROM @grant;
EXECUTE grant_reading;

SELECT @password FROM DUAL WHERE @created;

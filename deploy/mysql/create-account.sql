-- Creates an account for dq that can read one database and nothing more, and prints its new
-- password. Run it in that database, as a user who may create users and grant on it:
--
--     (umask 077; mysql -N shop --init-command="SET @account = 'analyst', @host = '10.0.0.%'" \
--         < create-account.sql > analyst.password)
--
-- @host is where dq connects from; without it, anywhere. An account that exists is left alone,
-- since it may be an application's own. For less than a whole database, REVOKE this grant and
-- GRANT SELECT on tables or columns. `dq-proxy check` reports whatever else the account can do.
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
PREPARE grant_reading FROM @grant;
PREPARE create_account FROM @create;
EXECUTE create_account;
EXECUTE grant_reading;

SELECT @password;

-- Makes the key, once.
DROP PROCEDURE IF EXISTS make_key//
CREATE PROCEDURE make_key() SQL SECURITY INVOKER
BEGIN
    DECLARE secret varbinary(64) DEFAULT CONCAT(RANDOM_BYTES(32), REPEAT(X'00', 32));
    DECLARE inner_pad, outer_pad varbinary(64) DEFAULT '';
    WHILE LENGTH(secret) > 0 DO
        SET inner_pad = CONCAT(inner_pad, CHAR(ASCII(secret) ^ 54)), outer_pad = CONCAT(outer_pad, CHAR(ASCII(secret) ^ 92));
        SET secret = SUBSTRING(secret, 2);
    END WHILE;
    INSERT INTO pseudonym_key SELECT 1, inner_pad, outer_pad FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM pseudonym_key);
END//

-- Makes a view of each masked table, with the columns that the account can read now.
DROP PROCEDURE IF EXISTS make_views//
CREATE PROCEDURE make_views(pseudonym_sql text) SQL SECURITY INVOKER
BEGIN
    INSERT INTO steps (statement) SELECT DISTINCT CONCAT('CREATE DATABASE IF NOT EXISTS ', view_db) FROM rules;
    INSERT INTO steps (statement)
    SELECT CONCAT('CREATE OR REPLACE ALGORITHM = MERGE SQL SECURITY DEFINER VIEW ', view_db, '.`', REPLACE(tbl, '`', '``'),
        '` AS SELECT ', select_list, ' FROM ', table_sql, ' t',
        -- An index that holds a protected column would return the rows in the order of its values.
        IF(is_view, '', CONCAT(
            ' USE INDEX (', IFNULL((
                SELECT GROUP_CONCAT(DISTINCT '`', REPLACE(i.name, '`', '``'), '`') FROM table_indexes i
                WHERE (i.db, i.tbl) = (v.db, v.tbl) AND NOT EXISTS (
                    SELECT 1 FROM table_indexes part LEFT JOIN table_columns c USING (db, tbl, col)
                    WHERE (part.db, part.tbl, part.name) = (i.db, i.tbl, i.name) AND (c.is_generated IS NOT FALSE
                        OR (v.account, db, tbl, col) IN (SELECT account, db, tbl, col FROM rules)))
            ), ''), ')')),
        -- So would a table that is stored in that order, and a view, which takes no index hint.
        -- Their rows are sorted by a keyed hash.
        IF(is_ordered OR is_view AND has_masks, CONCAT(' ORDER BY ', REPLACE(REPLACE(pseudonym_sql, '{domain}', ''), '{text}',
            CONCAT('CONCAT_WS('','', ', key_list, ')')), ' LIMIT 18446744073709551615'), ''))
    FROM (
        SELECT account, view_db, db, tbl, table_sql,
            GROUP_CONCAT(CASE
                WHEN NOT EXISTS (
                    SELECT 1 FROM held h WHERE (h.account, h.object, h.privilege) = (t.account, c.table_sql, 'SELECT')
                    AND LOWER(IFNULL(h.col, c.col)) = LOWER(c.col)) THEN NULL
                WHEN r.id IS NULL THEN CONCAT('t.', column_sql)
                ELSE CONCAT(REPLACE(REPLACE(pseudonym_sql, '{domain}', domain), '{text}', text_sql), ' AS ', column_sql)
            END ORDER BY position SEPARATOR ', ') AS select_list,
            GROUP_CONCAT(IF(is_key OR r.id IS NOT NULL, text_sql, NULL)) AS key_list,
            MAX((is_key OR is_partition_key) AND (r.id IS NOT NULL OR is_generated)) AS is_ordered,
            MAX(domain IS NOT NULL) AS has_masks,
            EXISTS (SELECT 1 FROM information_schema.views WHERE table_schema = t.db AND table_name = t.tbl) AS is_view
        FROM (SELECT DISTINCT account, view_db, db, tbl FROM rules) t
        JOIN table_columns c USING (db, tbl) LEFT JOIN rules r USING (account, view_db, db, tbl, col)
        GROUP BY account, view_db, db, tbl, table_sql
    ) v WHERE select_list IS NOT NULL;

    -- From the checksum, dq can tell if a view has changed since.
    INSERT INTO steps (statement)
    SELECT CONCAT('UPDATE protected SET checksum = (SELECT SHA2(view_definition, 256) FROM information_schema.views',
        ' WHERE table_schema = ', QUOTE(view_db), ' AND table_name = ', QUOTE(tbl), ') WHERE id = ', id)
    FROM protected JOIN accounts USING (account);
    CALL run_steps();
END//

-- The login that reveals gets the key, and a view of each masked column's pseudonyms and values.
DROP PROCEDURE IF EXISTS make_reveal_views//
CREATE PROCEDURE make_reveal_views(revealer text, pseudonym_sql text) SQL SECURITY INVOKER
BEGIN
    CREATE SQL SECURITY DEFINER VIEW reveal_key AS SELECT inner_key, outer_key FROM pseudonym_key;
    INSERT INTO steps (statement)
    SELECT CONCAT('CREATE ALGORITHM = MERGE SQL SECURITY DEFINER VIEW reveal_', domain, '_', MIN(rules.id), ' AS SELECT ',
        REPLACE(REPLACE(pseudonym_sql, '{domain}', domain), '{text}', text_sql), ' AS pseudonym, ',
        text_sql, ' AS value FROM ', table_sql, ' t')
    FROM rules JOIN table_columns USING (db, tbl, col) WHERE domain IS NOT NULL GROUP BY table_sql, text_sql, domain;
    CALL run_steps();
    REPLACE INTO accounts VALUES (revealer);
    INSERT INTO exchanges (stage, account, item, what, side)
    SELECT 3, revealer, 'reveal', CONCAT('SELECT ON `', DATABASE(), '`.`', table_name, '`'), 'given'
    FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE 'reveal\_%';
END//

DROP PROCEDURE IF EXISTS apply_masks//
CREATE PROCEDURE apply_masks(reveal_user text, reveal_host text) SQL SECURITY INVOKER
BEGIN
    -- The key is read by subqueries, because an error can print a view's expressions. The collation
    -- is stated, so that a pseudonym can be compared with text in any other.
    DECLARE pseudonym_sql text DEFAULT CONCAT(
        'CONCAT(''{domain}_'', LEFT(SHA2(CONCAT((SELECT outer_key FROM ', DATABASE(), '.pseudonym_key), ',
        'UNHEX(SHA2(CONCAT((SELECT inner_key FROM ', DATABASE(), '.pseudonym_key), ',
        'CAST(CONCAT(''{domain}:'', {text}) AS BINARY)), 256))), 256), 16)) COLLATE utf8mb4_bin');
    CALL make_key();
    CALL remove_masks();

    INSERT INTO protected (account, marker, db, tbl, col, domain, view_db)
    SELECT account, marker, db, tbl, col, domain, view_db FROM rules;
    INSERT INTO steps (statement)
    SELECT DISTINCT CONCAT('GRANT EXECUTE ON PROCEDURE describe_database TO ', account) FROM protected
    WHERE account IN (SELECT grantee FROM information_schema.user_privileges);
    CALL run_steps();

    CALL split_grants();
    CALL read_grants();
    CALL make_views(pseudonym_sql);
    CALL take_tables();
    IF reveal_user IS NOT NULL THEN
        CALL make_reveal_views(CONCAT(QUOTE(reveal_user), '@', QUOTE(reveal_host)), pseudonym_sql);
    END IF;

    -- The marker comes last. dq refuses the account's queries until it can read it.
    INSERT INTO steps (statement)
    SELECT DISTINCT CONCAT('CREATE SQL SECURITY DEFINER VIEW ', marker,
        ' AS SELECT db, tbl, col, domain, checksum FROM protected WHERE marker = ', QUOTE(marker)) FROM rules;
    INSERT INTO exchanges (stage, account, item, what, side)
    SELECT DISTINCT 3, account, 'marker', CONCAT('SELECT ON `', DATABASE(), '`.`', marker, '`'), 'given' FROM rules;
    CALL exchange_stage(3);
END//

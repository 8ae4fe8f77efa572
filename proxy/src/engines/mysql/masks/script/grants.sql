-- Carries out the exchanges of one stage. It gives before it takes, which `reverse_stage` relies on.
DROP PROCEDURE IF EXISTS exchange_stage//
CREATE PROCEDURE exchange_stage(wanted int) SQL SECURITY INVOKER
BEGIN
    -- Columns come before their table, because revoking a table also revokes them.
    INSERT INTO steps (statement)
    SELECT IF(side = 'given', CONCAT('GRANT ', what, ' TO ', account), CONCAT('REVOKE ', what, ' FROM ', account))
    FROM exchanges JOIN accounts USING (account) WHERE stage = wanted
    GROUP BY side, what, account ORDER BY side = 'taken', what NOT LIKE 'SELECT (%';
    CALL run_steps();
END//

-- One table cannot be revoked from a grant on its database. So each such grant that includes a
-- masked table, or dq's own databases, is exchanged for grants on the tables that it covers now.
DROP PROCEDURE IF EXISTS split_grants//
CREATE PROCEDURE split_grants() SQL SECURITY INVOKER
BEGIN
    -- With partial_revokes, _ and % are no wildcards, and a global grant can have exceptions.
    DECLARE is_literal boolean DEFAULT FALSE /*!80016 OR @@partial_revokes */;
    CALL read_grants();
    START TRANSACTION;
    INSERT INTO exchanges (stage, account, item, what, side)
    SELECT DISTINCT 1, account, '', what, 'taken' FROM held JOIN rules USING (account)
    WHERE privilege IN ('SELECT', 'SHOW VIEW') AND held.tbl IS NULL AND IF(is_literal, held.db = rules.db,
        held.db IS NULL OR rules.db LIKE held.db OR view_db LIKE held.db OR DATABASE() LIKE held.db);

    INSERT INTO exchanges (stage, account, item, what, side)
    SELECT DISTINCT 1, account, '', CONCAT(
        privilege, ' ON `', REPLACE(t.db, '`', '``'), '`.`', REPLACE(t.tbl, '`', '``'), '`'), 'given'
    FROM exchanges JOIN held broad USING (account, what) JOIN (
        SELECT CONVERT(table_schema USING utf8mb4) COLLATE utf8mb4_bin AS db,
            CONVERT(table_name USING utf8mb4) COLLATE utf8mb4_bin AS tbl, table_type
        FROM information_schema.tables WHERE table_schema NOT LIKE 'dq\_masks\_%'
        AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
    ) t ON IF(is_literal, t.db = broad.db, t.db LIKE IFNULL(broad.db, '%'))
    WHERE stage = 1 AND (privilege = 'SELECT' OR table_type = 'VIEW')
    -- Of several grants whose patterns match a database, the server applies only one.
    AND (broad.db IS NULL OR is_literal OR NOT EXISTS (
        SELECT 1 FROM held other WHERE other.account = broad.account AND other.tbl IS NULL AND t.db LIKE other.db
        GROUP BY other.db HAVING NOT MAX(other.privilege = broad.privilege)));
    UPDATE exchanges JOIN held USING (account, what) SET was_held = TRUE WHERE stage = 1;
    COMMIT;
    CALL exchange_stage(1);
END//

-- Takes each masked table from the account, and gives it the view. It keeps no column of the real
-- table: with one, it could read the table in the order of any index, and on MySQL its histograms.
DROP PROCEDURE IF EXISTS take_tables//
CREATE PROCEDURE take_tables() SQL SECURITY INVOKER
BEGIN
    -- This stands in for a view that would have no column, so that a later REVOKE leaves a trace.
    CREATE OR REPLACE VIEW no_columns AS SELECT 1 AS one;
    INSERT INTO exchanges (stage, account, item, what, side)
    SELECT DISTINCT 2, account, object, IF(side = 'taken', what, CONCAT('SELECT ON `', IF(checksum IS NULL,
        CONCAT(DATABASE(), '`.`no_columns'), CONCAT(view_db, '`.`', REPLACE(tbl, '`', '``'))), '`')), side
    FROM held JOIN protected USING (account, db, tbl) CROSS JOIN (SELECT 'taken' AS side UNION SELECT 'given') sides
    WHERE privilege IN ('SELECT', 'SHOW VIEW');
    CALL exchange_stage(2);
END//

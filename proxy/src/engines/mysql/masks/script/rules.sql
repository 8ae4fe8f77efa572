-- Adds a rule, and reads its table's columns and indexes. It changes no grant.
DROP PROCEDURE IF EXISTS add_rule//
CREATE PROCEDURE add_rule(
    user_name text, host_name text, in_db varchar(64), in_table varchar(64), in_column varchar(64), in_domain text,
    in_view_db text, in_marker text
) SQL SECURITY INVOKER
BEGIN
    DECLARE problem text;
    IF NOT EXISTS (SELECT 1 FROM table_columns WHERE db = in_db AND tbl = in_table) THEN
        INSERT INTO table_columns (db, tbl, col, position, table_sql, column_sql, text_sql, is_generated, is_key)
        SELECT in_db, in_table, column_name, ordinal_position,
            CONCAT('`', REPLACE(in_db, '`', '``'), '`.`', REPLACE(in_table, '`', '``'), '`'),
            CONCAT('`', REPLACE(column_name, '`', '``'), '`'),
            -- The value as dq prints it. A TIMESTAMP is in UTC, so that no session changes its pseudonym.
            CASE WHEN data_type = 'timestamp' THEN 'TIMESTAMP ''1970-01-01 00:00:00'' + INTERVAL UNIX_TIMESTAMP(t.?) SECOND'
                WHEN data_type = 'char' THEN 'RTRIM(t.?)'
                WHEN CONVERT(data_type USING utf8mb4) REGEXP 'binary|blob|^bit|geom|point|linestring|polygon|vector'
                    THEN 'CONCAT(''0x'', HEX(CAST(t.? AS BINARY)))'
                ELSE 't.?' END,
            IFNULL(generation_expression, '') <> '' OR IFNULL(column_default, '') LIKE '%`%', column_key = 'PRI'
        FROM information_schema.columns WHERE table_schema = in_db AND table_name = in_table;
        UPDATE table_columns SET text_sql = CONCAT('CONVERT(', REPLACE(text_sql, '?', column_sql), ' USING utf8mb4)'),
            is_partition_key = EXISTS (
                SELECT 1 FROM information_schema.partitions WHERE table_schema = in_db AND table_name = in_table
                AND LOCATE(LOWER(col), LOWER(CONCAT_WS(' ', partition_expression, subpartition_expression))))
        WHERE db = in_db AND tbl = in_table;
        INSERT INTO table_indexes (db, tbl, name, col)
        SELECT in_db, in_table, index_name, column_name FROM information_schema.statistics
        WHERE table_schema = in_db AND table_name = in_table
            /*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */;
    END IF;

    INSERT INTO rules (account, marker, db, tbl, col, domain, view_db)
    SELECT CONCAT(QUOTE(user_name), '@', QUOTE(host_name)), in_marker, db, tbl, col, in_domain, in_view_db
    FROM table_columns WHERE db = in_db AND tbl = in_table AND LOWER(col) = LOWER(in_column);
    IF ROW_COUNT() = 0 THEN
        SET problem = CONCAT('there is no column ', in_db, '.', in_table, '.', in_column, ': correct dq.toml');
    ELSEIF EXISTS (
        SELECT 1 FROM information_schema.views
        WHERE table_schema = in_db AND table_name = in_table AND security_type = 'INVOKER'
    ) THEN
        -- Its masked view would read it with the rights of the user who runs this script.
        SET problem = CONCAT(in_db, '.', in_table, ' is an INVOKER view: mask its tables instead');
    END IF;
    IF problem IS NOT NULL THEN
        SET problem = LEFT(problem, 128);
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = problem;
    END IF;
END//

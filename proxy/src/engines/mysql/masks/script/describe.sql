-- dq calls this every few seconds, to look for other ways to the values and to list the masked
-- tables. It shows the account no row, and no text that a view's definition holds.
DROP PROCEDURE IF EXISTS describe_database//
CREATE PROCEDURE describe_database(wanted varchar(64), OUT facts longtext) READS SQL DATA SQL SECURITY DEFINER
BEGIN
    DECLARE name_or_text text DEFAULT '(?s)(`[^`]*+`)|('')(?:[^''\\\\]++|\\\\.|'''')*+('')';
    DECLARE name_or_quotes text DEFAULT IF(VERSION() LIKE '%MariaDB%', '\\1\\2\\3', '$1$2$3');
    DECLARE name varchar(64);
    DECLARE views, foreign_keys, others, listed_tables, listed_columns, listed_indexes longtext DEFAULT '';

    SET views = (
        SELECT GROUP_CONCAT(JSON_ARRAY(table_schema, table_name, security_type, SHA2(view_definition, 256),
            IFNULL(REGEXP_REPLACE(CONVERT(view_definition USING utf8mb4), name_or_text, name_or_quotes), '')))
        FROM information_schema.views WHERE table_schema = wanted);
    SET foreign_keys = (
        SELECT GROUP_CONCAT(JSON_ARRAY(table_schema, table_name, constraint_name, column_name,
            referenced_table_schema, referenced_table_name, referenced_column_name) ORDER BY ordinal_position)
        FROM information_schema.key_column_usage WHERE table_schema = wanted AND referenced_table_name IS NOT NULL);
    -- The databases that the views name.
    SET others = (
        SELECT GROUP_CONCAT(JSON_QUOTE(schema_name)) FROM information_schema.schemata
        WHERE LOCATE(TRIM('"' FROM JSON_QUOTE(CONCAT('`', REPLACE(schema_name, '`', '``'), '`.'))), views));

    -- MariaDB opens only one table if both of its names are given.
    SET name = (SELECT MIN(tbl) FROM protected WHERE db = wanted);
    WHILE name IS NOT NULL DO
        SET listed_tables = CONCAT_WS(',', NULLIF(listed_tables, ''), (
            SELECT GROUP_CONCAT(JSON_ARRAY(table_schema, table_name, table_type, IFNULL(create_options, ''),
                IFNULL(CONCAT(table_rows), ''), IFNULL(table_comment, '')))
            FROM information_schema.tables WHERE table_schema = wanted AND table_name = name));
        SET listed_columns = CONCAT_WS(',', NULLIF(listed_columns, ''), (
            SELECT GROUP_CONCAT(JSON_ARRAY(table_schema, table_name, column_name, CONVERT(column_type USING utf8mb4),
                is_nullable, CONVERT(column_comment USING utf8mb4), CONVERT(column_key USING utf8mb4),
                CONCAT_WS(' ', CONVERT(generation_expression USING utf8mb4),
                    IF(column_default LIKE '%`%', CONVERT(column_default USING utf8mb4), ''))
            ) ORDER BY ordinal_position)
            FROM information_schema.columns WHERE table_schema = wanted AND table_name = name));
        SET listed_indexes = CONCAT_WS(',', NULLIF(listed_indexes, ''), (
            SELECT GROUP_CONCAT(JSON_ARRAY(table_schema, table_name, index_name, IFNULL(column_name, ''), CONCAT(non_unique))
                ORDER BY seq_in_index)
            FROM information_schema.statistics WHERE table_schema = wanted AND table_name = name));
        SET name = (SELECT MIN(tbl) FROM protected WHERE db = wanted AND tbl > name);
    END WHILE;

    SET facts = CONCAT(
        '{"views":[', IFNULL(views, ''), '],"foreign_keys":[', IFNULL(foreign_keys, ''),
        '],"databases":[', IFNULL(others, ''), '],"tables":[', listed_tables,
        '],"columns":[', listed_columns, '],"indexes":[', listed_indexes, ']}');
END//

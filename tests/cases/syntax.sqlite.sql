-- Valid queries on schema.sqlite.sql, one a line. The guard must accept each, and SQLite must run it.
SELECT ALL id FROM orders
SELECT DISTINCT status, o.* FROM main.orders AS o
SELECT main.orders.id, 'orders'.total, "orders".[status] FROM orders
SELECT id 'a', id AS 'b', id "c", id d, id [e], id `f` FROM orders 'o'
SELECT 1 top, 2 interval, 3 AS "order", 4 key, 5 value, 6 date, 7 end, 8 first, 9 offset, 10 rows
SELECT top, interval, end, first, last, offset, rows, range, filter, over, window, left, desc, asc, current, row, partition, by, match, like, natural FROM (SELECT 1 AS top, 1 AS interval, 1 AS end, 1 AS first, 1 AS last, 1 AS offset, 1 AS rows, 1 AS range, 1 AS filter, 1 AS over, 1 AS window, 1 AS left, 1 AS desc, 1 AS asc, 1 AS current, 1 AS row, 1 AS partition, 1 AS by, 1 AS match, 1 AS like, 1 AS natural)
SELECT CASE WHEN end > 0 THEN end ELSE 0 END FROM (SELECT 1 AS end) ORDER BY end DESC
SELECT first.id FROM orders first JOIN orders last ON last.id = first.id JOIN orders current USING (id)
SELECT rows.id, range.id, groups.id FROM orders rows, orders range, orders groups, orders AS window, orders end, orders partition, orders offset
SELECT 1_000, 0x1F, 1e3, 1.e-3, .5, 5., x'', X'0aF1', -9223372036854775808, TRUE, false, NULL
SELECT - - 1, + 'a', ~ 5, NOT NOT 1, - NOT 1, 1 - -1, ~~1, 1 + NOT 0
SELECT 1 << 2, 8 >> 1, 1 & 3, 1 | 2, 7 % 2, 'a' || 'b', 1 == 1, 1 != 2, 1 <> 2, 1 < 2 < 3
SELECT email ISNULL, email NOTNULL, email NOT NULL, email IS NULL, email IS NOT NULL FROM customers
SELECT 1 IS 2, 1 IS NOT 2, 1 IS TRUE, 1 IS NOT FALSE, 1 IS DISTINCT FROM 2, 1 IS NOT DISTINCT FROM 2
SELECT email IS NULL + 1, email ISNULL ISNULL, email IS (NULL), email IS NOT -1, 1 IS NULL IS NULL FROM customers
SELECT name NOT GLOB 'A*', name NOT LIKE 'a!%' ESCAPE '!', name LIKE 'a' ESCAPE char(92), name LIKE '%' || 'a' FROM customers
SELECT like('a%', name), glob('A*', name), replace(name, 'a', 'b'), if(1, 2, 3), like('a', 'a', '!') FROM customers
SELECT id BETWEEN 1 AND 2 AND 1, id NOT BETWEEN 1 + 1 AND 2 * 2, id BETWEEN 1 = 1 AND 3 FROM orders
SELECT 1 IN (), 1 NOT IN (1), 1 IN (SELECT 1), 1 IN ((SELECT 1), 2), 1 IN (VALUES (1)), 1 IN ((SELECT 1) + 1)
SELECT (1, 2) IN (VALUES (1, 2)), (1, 2) = (SELECT 1, 2), (1, 2) < (1, 3), (1, 2) IN ((1, 2), (3, 4))
WITH t(n) AS (VALUES (1)) SELECT 1 IN t, 1 NOT IN t, 1 IN 't', 1 IN "t"
SELECT 1 IN (WITH t AS (SELECT 1) SELECT * FROM t), EXISTS (VALUES (1)), NOT EXISTS (SELECT 1), (VALUES (1))
SELECT CAST(1 AS UNSIGNED BIG INT), CAST(1 AS VARCHAR(10)), CAST(1 AS DECIMAL(10, -2)), CAST(1 AS 'text'), CAST(1 AS double precision), CAST(1 AS)
SELECT CAST((SELECT 1 AS n) AS TEXT), CAST(CAST(1 AS REAL) / 2 AS INT) AS n, CAST(1 AS TEXT) COLLATE NOCASE
SELECT name COLLATE NOCASE = 'a' COLLATE "binary", (name || 'a') COLLATE rtrim COLLATE 'nocase' FROM customers
SELECT CASE id WHEN 1 THEN 'a' WHEN 2 THEN 'b' END, CASE WHEN 1 THEN CASE 1 WHEN 1 THEN 2 END END x FROM orders
SELECT trim(name), trim(name, 'A'), substr(name, 2), substring(name, 1, 2), instr(name, 'a'), char(65), length(name) FROM customers
SELECT CURRENT_DATE, current_time, CURRENT_TIMESTAMP, date(), date('now', 'start of month'), unixepoch(), timediff('2024-01-02', '2024-01-01')
SELECT count(), count(*), count(ALL id), count(DISTINCT id), group_concat(DISTINCT status ORDER BY status DESC), string_agg(status, ',' ORDER BY id) FROM orders
SELECT sum(total) FILTER (WHERE id > 1) OVER (PARTITION BY status), max(id) FILTER (WHERE 1) filter FROM orders
SELECT rank() OVER w, lag(id, 1, 0) OVER (w), sum(id) OVER (v ROWS CURRENT ROW) FROM orders WINDOW w AS (ORDER BY id), v AS (w)
SELECT sum(id) OVER (ORDER BY id GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 + 1 FOLLOWING EXCLUDE TIES) FROM orders
SELECT sum(id) OVER (ORDER BY id RANGE 1.5 PRECEDING EXCLUDE NO OTHERS), sum(id) OVER (ROWS '1' PRECEDING EXCLUDE GROUP) FROM orders
SELECT sum(id) OVER (w ORDER BY id DESC NULLS LAST), sum(id) OVER () FROM orders WINDOW w AS (PARTITION BY status, id % 2)
SELECT details -> '$.items' ->> 0, details ->> 'channel' = 'web', tags -> -1, json_group_array(id) FROM orders
SELECT t.key, t.value FROM orders JOIN json_tree(details, '$.items') t ON t.atom NOT NULL LEFT JOIN json_each('[1]')
SELECT count(*) FROM orders NATURAL JOIN orders b NATURAL LEFT OUTER JOIN orders c LEFT NATURAL JOIN orders d
SELECT count(*) FROM orders a RIGHT JOIN orders b ON 1 FULL OUTER JOIN orders c ON 0 CROSS JOIN orders d ON 1 INNER JOIN orders e
SELECT count(*) FROM orders a, orders b ON a.id = b.id, orders c USING (total)
SELECT count(*) FROM orders a JOIN orders b JOIN orders c ON c.id = b.id
SELECT count(*) FROM (orders), ((orders) a), (orders b JOIN orders c USING (id)) d, ((SELECT 1))
SELECT count(*) FROM (orders a, orders b) LEFT JOIN (orders c, (SELECT 1) d) ON c.id = a.id
SELECT count(*) FROM orders NOT INDEXED, orders AS o NOT INDEXED WHERE 1
SELECT * FROM (VALUES (1, 2), (3, 4)) AS v WHERE column1 > 1
SELECT status FROM orders GROUP BY 1, id % 2, (id) HAVING count(*) > 0 ORDER BY 1 COLLATE NOCASE ASC NULLS FIRST LIMIT -1 OFFSET 1
SELECT count(*) FROM orders HAVING count(*) > 1
SELECT id FROM orders LIMIT (SELECT 2) OFFSET 1 + 1
SELECT 1 WHERE 1 GROUP BY 1 ORDER BY 1 LIMIT 1
SELECT 1 UNION VALUES (2) UNION ALL SELECT 3 INTERSECT SELECT 3 EXCEPT SELECT 4 ORDER BY 1 LIMIT 2
VALUES (1) UNION SELECT 2
WITH a AS MATERIALIZED (SELECT 1), b (n) AS NOT MATERIALIZED (SELECT * FROM a) SELECT * FROM b
WITH a AS (SELECT * FROM b), b AS (VALUES (1)) VALUES ((SELECT * FROM a))
WITH c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c ORDER BY 1 LIMIT 3) SELECT * FROM c
WITH 'a'('n') AS (SELECT 1), replace AS (SELECT 2), optimize(n) AS (SELECT 3) SELECT n FROM a, replace
WITH current AS (SELECT 1 AS n), last AS (SELECT 2 AS n) SELECT current.n - last.n FROM current, last
SELECT (SELECT count(*) FROM (WITH t AS (SELECT 1) SELECT * FROM t)) AS "a""b", 'é😀' AS naïve, 1 AS a$b
SELECT rowid, oid, _rowid_ FROM orders
SELECT 1 /* never closed
SELECT 1;;
SELECT"id"FROM[orders]WHERE(id)IN(1)AND'a'='a'
SELECT id, * FROM orders ORDER BY random(), -id, +id
SELECT exclude, ties, others, lock, share, next, procedure FROM (SELECT 1 exclude, 1 ties, 1 others, 1 lock, 1 share, 1 next, 1 procedure)
SELECT name FROM sqlite_schema m WHERE EXISTS (SELECT 1 FROM pragma_foreign_key_list('orders') WHERE "table" = m.name)

-- Valid queries of the shop, one to a line. Those after a line that names a server are its own.
SELECT ALL HIGH_PRIORITY STRAIGHT_JOIN SQL_SMALL_RESULT SQL_BUFFER_RESULT (id) FROM orders
SELECT DISTINCTROW SQL_NO_CACHE SQL_CALC_FOUND_ROWS status FROM orders ORDER BY (status) LIMIT 2 OFFSET 1;
select 1e1from dual where 1.0and .5or 0x1F=0b11 or x'00'=b'0' or not(1)
SELECT 1 AS 1st, 2 `a``b`, 3 'text', 4 "quoted", 5 é$, 6 AS top, 7 filter, 8 AS `into`, 9 share
SELECT o.into, o.select, `o`.for, o.1e1 FROM (SELECT 1 `into`, 2 `select`, 3 `for`, 4 `1e1`) o
SELECT shop.orders.*, shop . orders . id, `shop`.`orders`.`total` FROM shop . orders
SELECT 'a' 'b' "c", N'd', _utf8mb4'e' COLLATE utf8mb4_bin, _binary 0x41, '\\', "\"", '\'', '\%'
SELECT !1, ~1, - -1, 1 ^ 2, 1 << 2, 1 >> 2, 1 & 2, 1 | 2, 1 && 2, 1 || 2, 5 % 2, 5 MOD (2), 5 DIV (2), 1 XOR (0)
SELECT 1 IS TRUE, 1 IS NOT UNKNOWN, NULL IS NULL, 1 NOT BETWEEN (2) AND (3), BINARY 'a' = BINARY ('A')
SELECT name SOUNDS LIKE ('Ada'), name NOT RLIKE ('^A'), name LIKE ('A|%') ESCAPE '|' FROM customers
SELECT (1, 2) = (1, 2), ROW(1, 2) < ROW(1, 3), (1, 2) IN ((1, 2), (3, 4)), INTERVAL(5, 1, 10)
SELECT 1 = ANY (SELECT 1), 1 > ALL (SELECT 0), 1 <> SOME (SELECT 2), NOT EXISTS (SELECT 1), ((SELECT 1)) + 1
SELECT 1 IN ((SELECT 1) UNION (SELECT 2)), (SELECT max(id) FROM (SELECT id FROM orders) t)
SELECT CASE (status) WHEN ('paid') THEN (1) ELSE (0) END, CASE WHEN total > 1 THEN 1 END end FROM orders
SELECT @@version, @@session.sql_mode, @@GLOBAL.time_zone, @unset, @`a b`, @'c', @a.b
SELECT DATE '2024-01-31', TIME '10:00:00', TIMESTAMP '2024-01-31 10:00:00', {d '2024-01-31'}, {fn ucase('a')}
SELECT CURRENT_DATE, CURRENT_TIME(3), CURRENT_TIMESTAMP(), LOCALTIME, UTC_TIMESTAMP(6), CURRENT_USER, now(), sysdate()
SELECT INTERVAL 1 DAY + placed_at, placed_at - INTERVAL '1:2' HOUR_MINUTE, placed_at + INTERVAL (id * 2) WEEK FROM orders
SELECT date_add(placed_at, INTERVAL -id QUARTER), adddate(placed_at, 1), timestampadd(MINUTE, 1, placed_at) FROM orders
SELECT extract(YEAR_MONTH FROM placed_at), get_format(DATE, 'EUR'), yearweek(placed_at, 3), last_day(placed_at) FROM orders
SELECT date(placed_at), time(placed_at), timestamp(placed_at), year(placed_at), convert_tz(placed_at, '+00:00', '+01:00') FROM orders
SELECT CAST(1 AS UNSIGNED INTEGER), CAST(1 AS DECIMAL(10, 2)), CAST(1 AS CHAR(3) CHARACTER SET latin1), CAST(1 AS NCHAR(2))
SELECT CAST(now() AS DATETIME(6)), CAST(now() AS TIME(3)), CAST('a' AS BINARY(2)), CONVERT(1, DEC(4)), CAST(1 AS DOUBLE)
SELECT trim(LEADING 'x' FROM 'xa'), trim(BOTH FROM ' a'), trim(TRAILING ('x') FROM ('ax')), trim('x' FROM 'xa')
SELECT substring('abc' FROM (2) FOR (1)), substr('abc', -1), mid('abc', 1, 1), position('b' IN ('abc')), left('a', 1), right('a', 1)
SELECT char(77, 121 USING utf8mb4), hex(weight_string('a' AS CHAR(3))), charset('a'), collation('a'), format(1234.5, 2, 'de_DE')
SELECT concat_ws(',', 1, 2), elt(1, 'a'), field('a', 'a'), find_in_set('a', 'a'), lpad('a', 2, '0'), repeat('a', 2), substring_index('a.b', '.', 1)
SELECT regexp_replace('a', 'a', 'b'), regexp_substr('a', 'a'), sha2('a', 256), to_base64('a'), inet_aton('10.0.0.1'), database(), schema()
SELECT ifnull(NULL, 1), nullif(1, 1), coalesce(NULL, 1), isnull(1), greatest(1, 2), mod(5, 2), log(2, 8), DEFAULT(email) FROM customers
SELECT count(DISTINCT status, customer_id), std(total), var_samp(total), bit_or(id), sum(ALL total), avg(DISTINCT total) FROM orders
SELECT group_concat((status), id ORDER BY (id) DESC, total SEPARATOR '\n'), json_arrayagg(id), json_objectagg(id, status) FROM orders
SELECT status, count(*) n FROM orders GROUP BY (status), 1 HAVING (n > 0) ORDER BY NULL
SELECT year(placed_at), status, sum(total) FROM orders GROUP BY 1, 2 WITH ROLLUP HAVING sum(total) > 1 LIMIT 9
SELECT rank() OVER w, ntile(2) OVER (w), lag(id, 1) OVER v FROM orders WINDOW w AS (ORDER BY id), v AS (PARTITION BY (status) ORDER BY id)
SELECT sum(total) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING), nth_value(id, 2) OVER (ORDER BY id RANGE CURRENT ROW) FROM orders
SELECT json_value(details, '$.channel'), json_contains(tags, '"gift"'), json_length(tags), json_object('a', json_array(1)) FROM orders
SELECT * FROM JSON_TABLE('[{"a":[1]}]', '$[*]' COLUMNS (i FOR ORDINALITY, e int EXISTS PATH '$.b', d decimal(4, 1) PATH '$.c' DEFAULT '1' ON EMPTY NULL ON ERROR, NESTED PATH '$.a[*]' COLUMNS (a int(3) PATH '$'))) t
SELECT ST_AsText(ST_Centroid(ST_GeomFromText('POLYGON((0 0, 0 1, 1 1, 0 0))'))), ST_Distance(Point(0, 0), Point(3, 4))
SELECT * FROM orders NATURAL LEFT OUTER JOIN customer_totals CROSS JOIN (SELECT 1) t INNER JOIN customers USING (id)
SELECT 1 FROM orders o LEFT JOIN (customers c, customer_totals t) ON (c.id = o.id AND t.id = c.id) RIGHT JOIN (orders p) ON TRUE
SELECT 1 FROM orders a JOIN orders b JOIN orders c ON b.id = c.id ON a.id = b.id, ((customers))
SELECT 1 FROM { OJ orders o LEFT OUTER JOIN customers c ON c.id = o.customer_id }
SELECT 1 FROM orders AS o FORCE INDEX FOR JOIN (PRIMARY) IGNORE KEY FOR ORDER BY (PRIMARY), customers USE INDEX ()
SELECT 1 FROM (SELECT 1) AS a STRAIGHT_JOIN (SELECT 2) b ON (1) LEFT JOIN ((SELECT 3) UNION (SELECT 4) ORDER BY 1 LIMIT 1) c ON 1
WITH a (x, y) AS (SELECT 1, 2), `b c` AS (SELECT * FROM a) SELECT * FROM `b c` WHERE x IN (WITH d AS (SELECT 1) SELECT * FROM d)
WITH RECURSIVE days (d) AS (SELECT DATE '2020-01-01' UNION ALL SELECT d + INTERVAL 1 DAY FROM days WHERE d < '2024-12-31') SELECT count(*) FROM days
WITH sleep (n) AS (SELECT 1) (SELECT n FROM sleep) UNION DISTINCT (SELECT 2) ORDER BY 1 DESC LIMIT 1
((SELECT id FROM orders) INTERSECT ALL (SELECT id FROM customers)) EXCEPT SELECT 1
SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = database()
SELECT/**/1/***/+/*/*/1#
-- MariaDB
VALUES (1, 'a'), (2, 'b') ORDER BY 1 LIMIT 1
WITH t (a) AS (VALUES (1), (2)) SELECT * FROM t, (VALUES (3)) v WHERE a IN (VALUES (1))
SELECT id FROM orders ORDER BY id OFFSET 1 ROW FETCH NEXT 2 ROWS WITH TIES
SELECT id FROM .orders FETCH FIRST ROW ONLY
SELECT id FROM orders LIMIT 2 ROWS EXAMINED 100
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) CYCLE n RESTRICT SELECT CASE WHEN 1 THEN count(n) END FROM r
SELECT median(total) OVER (), percentile_cont(0.5) WITHIN GROUP (ORDER BY total) OVER (PARTITION BY status) FROM orders
SELECT group_concat(id ORDER BY id LIMIT 2), nvl(NULL, 1), to_char(now(), 'YYYY'), CAST(1 AS VARCHAR(3)), CAST(1 AS INT) FROM orders
SELECT column_get(column_create('a', 1 AS int), 'a' AS char(3)), json_query('[[1]]', '$[0]'), natural_sort_key('a1')
SELECT sum(seq) FROM seq_1_to_100
-- MySQL
TABLE orders ORDER BY id LIMIT 1
VALUES ROW(1, 'a'), ROW(2, 'b') UNION ALL SELECT 3, 'c'
SELECT * FROM (VALUES ROW(1, 2)) AS v (a, b), (SELECT 1) sleep (n) WHERE (a, b) IN (VALUES ROW(1, 2)) AND EXISTS (TABLE orders)
SELECT c.name, l.total FROM customers c, LATERAL (SELECT total FROM orders WHERE customer_id = c.id LIMIT 1) l
SELECT details->'$.items[0]', details->>'$.channel', 'gift' MEMBER OF (tags), CAST('1' AS JSON) FROM orders
SELECT json_value(details, '$.items[0].qty' RETURNING DECIMAL(4, 1) DEFAULT 0 ON EMPTY) FROM orders
SELECT status, grouping(status), any_value(id) FROM orders GROUP BY status WITH ROLLUP ORDER BY 2
SELECT nth_value(id, 2) FROM FIRST RESPECT NULLS OVER (ORDER BY placed_at RANGE INTERVAL 7 DAY PRECEDING) FROM orders
SELECT CAST(TIMESTAMP '2024-01-01 00:00:00' AT TIME ZONE '+00:00' AS DATETIME(2)), regexp_like('a', 'A', 'i'), bin_to_uuid(uuid_to_bin(uuid()))

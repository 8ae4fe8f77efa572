-- Valid queries on schema.postgres.sql, one a line. The guard must accept each, and PostgreSQL must run it.
SELECT
SELECT FROM shop.orders
SELECT ALL id, o.* FROM ONLY shop.orders o
SELECT * FROM ONLY (shop.orders), shop.customers * AS c
SELECT shop.orders.id, (orders.*)::text, orders IS NULL FROM shop.orders
SELECT 1 name, 2 value, 3 type, 4 "order", 5 key, 6 data, 7 count, 8 AS year, 9 AS from, 10 AS user, 11 level, 12 position
SELECT t.end, t.order, t.user, t.group, t.default FROM (SELECT 1 AS end, 2 AS order, 3 AS user, 4 AS group, 5 AS default) t
SELECT t.system, t.random, t.timeofday, t.version, t.format, t.left FROM (VALUES (1, 2, 3, 4, 5, 6)) t (system, random, timeofday, version, format, "left")
SELECT time, timestamp, interval, position, value, filter, over, range, rows, groups, text, json, values, row FROM (VALUES (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)) t (time, timestamp, interval, position, value, filter, over, range, rows, groups, text, json, values, row)
SELECT update, delete, insert, set, share, lock, copy, call FROM (VALUES (1, 2, 3, 4, 5, 6, 7, 8)) t (update, delete, insert, set, share, lock, copy, call)
WITH update AS (SELECT 1), delete AS (SELECT 2), "insert" AS (SELECT 3) SELECT * FROM update, delete, insert
WITH recursive AS (SELECT 1 AS n), time AS (SELECT 2 AS m), first AS (SELECT 3) SELECT * FROM recursive, time, first
SELECT left(name, 2), right(name, 1), replace(name, 'a', 'b'), repeat('-', 3), current_schema(), current_schema, current_catalog, session_user, user FROM shop.customers
SELECT current_time(0), localtime, localtimestamp(2), current_date - 1, CURRENT_TIMESTAMP(3)::date, now()::time(0), statement_timestamp()
SELECT substring(name FROM 2 FOR 3), substring(name FOR 2), substring(name, 2), substring(name FROM '[a-z]+'), position('a' IN name), overlay(name PLACING 'x' FROM 1 FOR 1) FROM shop.customers
SELECT trim(BOTH 'x' FROM name), trim(LEADING FROM name), trim(TRAILING 'a' FROM name), trim(FROM name), trim(name, 'A'), trim(BOTH FROM name, 'A') FROM shop.customers
SELECT extract(epoch FROM max(placed_at) - min(placed_at)), extract('year' FROM now()), EXTRACT(QUARTER FROM now()), extract("dow" FROM now()), extract(second FROM now()) FROM shop.orders
SELECT INTERVAL '1-2' YEAR TO MONTH, INTERVAL '1 2:03' DAY TO MINUTE, INTERVAL '1.5' SECOND(1), interval(2) '1s', '1 day'::interval day, 3 * INTERVAL '1 week'
SELECT timestamp with time zone '2024-01-01', time without time zone '10:00', timestamp(0) '2024-01-01', double precision '1.5', numeric(4, 1) '1.25', bit varying '1', char(2) 'ab', pg_catalog.int4 '1'
SELECT 1::float(10), 1::dec(5, 2), 'a'::national character varying(3), N'abc', '{1}'::int ARRAY, '{1}'::int ARRAY[1], '{{1}}'::int[][], 'a'::"char", '2024-01-01'::timestamp(3) with time zone
SELECT date(placed_at), text(id), float8(total), int4(total), "numeric"(id), bool(1), name('a') FROM shop.orders
SELECT placed_at AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo', placed_at AT TIME ZONE INTERVAL '2 hours', date_bin('15 minutes', placed_at, '2024-01-01'), age(placed_at), to_char(placed_at, 'YYYY-"Q"Q') FROM shop.orders
SELECT d::date, count(o.id) FROM generate_series(DATE '2024-05-01', DATE '2024-05-05', '1 day') d LEFT JOIN shop.orders o ON o.placed_at::date = d::date GROUP BY d ORDER BY d
SELECT @ -1, ~ 5, ||/ 27.0, 1 << 2, 5 & 3, 5 | 3, -2 ^ 2, 1<-1, 1*-1, 2% -1, 1<>-1, 1!=2, +-+1, 1=-1
SELECT name ~ 'a', name !~* 'b', name ~~ 'A%', name !~~* 'a%', name ^@ 'A', name NOT ILIKE ALL ('{a%}'), name NOT SIMILAR TO 'a' ESCAPE '!', name LIKE 'a' || '%' FROM shop.customers
SELECT email ISNULL, email NOTNULL, (id > 1) IS UNKNOWN, id > 1 IS NOT TRUE, email IS NULL IS NULL, NOT NOT true, name IS NFC NORMALIZED, normalize(name, NFKD) FROM shop.customers
SELECT id NOT BETWEEN 1 AND 2 AND true, id BETWEEN ASYMMETRIC 1 + 1 AND 2 * 2, id NOT BETWEEN SYMMETRIC 3 AND 1, id = SOME ('{1}'), id <> ALL (VALUES (1)), id OPERATOR(pg_catalog.=) ANY ('{1}') FROM shop.orders
SELECT (1, 2) < (1, 3), ROW(1, 2) = (SELECT 1, 2), (1, 2) IN ((1, 2), (3, 4)), ROW(), ROW(o.*), (1, NULL) IS DISTINCT FROM (1, 2), 1 IN ((SELECT 1), 2), 1 IN ((SELECT 1) UNION (SELECT 2)) FROM shop.orders o
SELECT (ARRAY[1, 2])[1], (tags)[:1], tags[2:], tags[:], (string_to_array('a,b', ','))[2], (SELECT ARRAY[1])[1], (array_agg(id) OVER ())[1], ARRAY[ARRAY[1]] || ARRAY[2] FROM shop.orders
SELECT (o).*, (jsonb_each_text(details)).*, (ROW(1, 2)).f1, ((SELECT c FROM shop.customers c LIMIT 1)).name FROM shop.orders o
SELECT details @? '$.items[*] ? (@.qty > 1)', details @@ '$.channel == "web"', details - 'items' || '{}', details->>'channel'||'x', details->'items'->-1, (details->'items'->0->>'qty')::int FROM shop.orders
SELECT jsonb_path_query(details, '$.items[*].sku'), jsonb_build_object('id', id), json_object('{a,b}'), json_object('{a}', '{b}'), jsonb_pretty(details), row_to_json(o) FROM shop.orders o
SELECT e ->> 'sku', sum((e ->> 'qty')::int) FROM shop.orders, jsonb_array_elements(details -> 'items') WITH ORDINALITY AS i (e, n) GROUP BY 1
SELECT * FROM unnest(ARRAY[1], ARRAY['a']) t (n, s), ROWS FROM (json_to_record('{"a":1}') AS (a int), generate_series(1, 2)) WITH ORDINALITY r
SELECT * FROM current_date, coalesce(1, 2) c, CAST(1 AS text) t, lower('A'), LATERAL (VALUES (c)) v
SELECT count(*) FROM shop.orders TABLESAMPLE SYSTEM (50) REPEATABLE (1), shop.orders o TABLESAMPLE bernoulli (10)
SELECT count(*) FROM shop.orders a NATURAL FULL OUTER JOIN shop.orders b RIGHT JOIN (shop.customers c CROSS JOIN (SELECT 1 AS one) d) j ON true
SELECT j.id FROM shop.orders JOIN shop.customers USING (id) AS j
SELECT count(*) FROM shop.orders a JOIN shop.orders b JOIN shop.orders c ON c.id = b.id ON b.id = a.id
SELECT count(*) FROM ((shop.orders a JOIN shop.orders b USING (id))), (((SELECT 1))) s, ((SELECT 1) UNION (SELECT 2)) u, ((SELECT 1 AS n) x JOIN (TABLE shop.orders) y ON true)
SELECT status, grouping(status, customer_id), sum(total) FROM shop.orders GROUP BY DISTINCT CUBE (status, (customer_id, id)), ROLLUP (status), ()
SELECT count(*) FROM shop.orders GROUP BY ALL status HAVING bool_and(total > 0) AND every(true)
SELECT percentile_disc(ARRAY[0.25, 0.75]) WITHIN GROUP (ORDER BY total DESC) FILTER (WHERE id > 1), rank(50) WITHIN GROUP (ORDER BY total), corr(total, id), stddev_samp(total), count(ALL id) FROM shop.orders
SELECT array_agg(DISTINCT status ORDER BY status NULLS FIRST), count(DISTINCT (status, customer_id)), count(o.*), jsonb_object_agg(id, total ORDER BY id USING >) FROM shop.orders o
SELECT sum(sum(total)) OVER (ORDER BY status), 100.0 * count(*) / sum(count(*)) OVER (), ntile(2) OVER (ORDER BY count(*)) FROM shop.orders GROUP BY status
SELECT nth_value(id, 2) OVER (w GROUPS BETWEEN 1 + 1 PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE TIES), count(*) FILTER (WHERE id > 1) OVER (v), sum(id) OVER (w ROWS CURRENT ROW EXCLUDE NO OTHERS) FROM shop.orders WINDOW v AS (PARTITION BY status), w AS (v ORDER BY id)
SELECT id FROM shop.orders ORDER BY total USING <, status COLLATE pg_catalog."C" DESC OFFSET 1 ROWS FETCH NEXT (1 + 1) ROWS ONLY
SELECT id FROM shop.orders OFFSET 1 LIMIT (SELECT 2)
SELECT id FROM shop.orders FETCH FIRST ROW ONLY OFFSET 0
SELECT id FROM shop.orders LIMIT NULL
(SELECT 1 ORDER BY 1 LIMIT 1) UNION ALL (SELECT 2) INTERSECT ALL VALUES (2) EXCEPT DISTINCT (SELECT 3) ORDER BY 1 LIMIT 5
((SELECT 1) ORDER BY 1) LIMIT 1
WITH a AS (SELECT 1) (SELECT * FROM a) UNION (WITH b AS (SELECT 2) TABLE b)
WITH a AS (SELECT 1) VALUES ((TABLE a)), (2) ORDER BY column1 LIMIT 1
TABLE ONLY shop.orders UNION TABLE shop.orders LIMIT 1
WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t WHERE n < 3) SEARCH DEPTH FIRST BY n SET place CYCLE n SET seen TO 'y' DEFAULT 'n' USING path SELECT * FROM t
SELECT CASE status WHEN 'paid' THEN CASE WHEN total > 1 THEN 1 END ELSE 0 END::text, least(1, 2), num_nonnulls(1, NULL), width_bucket(total, 0, 600, 3), collation for (status) FROM shop.orders
SELECT make_date(year => 2024, month := 1, day => 1), concat_ws('-', VARIADIC tags), pg_catalog.count(*) OVER (), pg_catalog.substring('ab', 2), "lower"('A') FROM shop.orders
SELECT regexp_replace(email, '(.*)@(.*)', '\2', 'g'), (regexp_match(name, E'(\\w+)\\s'))[1], regexp_split_to_table(name, '\s+'), split_part(email, '@', -1), md5(name), sha256(name::bytea) FROM shop.customers
SELECT $tag$ $$ ' $tag$, $_1$a$_1$, E'\x41\101\u0041\'', U&'!0041' UESCAPE '!', e'\\', 1 AS a$1, 1e+3, 5., 1.e1
SELECT ts_rank(to_tsvector('english', name), websearch_to_tsquery('english', 'ada')), ts_headline(name, 'ada'::tsquery), !! 'a'::tsquery, 'a'::tsquery <-> 'b' FROM shop.customers
SELECT tstzrange(placed_at, NULL) && '[2024-01-01,)', numrange(1, 2) -|- numrange(2, 3), inet '10.0.0.1' <<= '10.0.0.0/8', point '(0,0)' <-> point(3, 4), @-@ lseg '((0,0),(1,0))' FROM shop.orders
SELECT pg_size_pretty(pg_total_relation_size('shop.orders')), pg_relation_size('shop.orders'), pg_database_size(current_database()), pg_typeof(1), version(), pg_column_size(1), pg_is_in_recovery()
SELECT pg_get_viewdef('shop.customer_totals'::regclass), obj_description('shop.orders'::regclass), to_regclass('nothing'), pg_get_constraintdef(oid) FROM pg_constraint LIMIT 1
SELECT relname, n_live_tup, last_analyze FROM pg_stat_user_tables JOIN pg_indexes ON tablename = relname LEFT JOIN pg_stats USING (tablename)
SELECT"id"FROM"shop"."orders"WHERE(id)IN(1)AND'a'='a'
SELECT 1;;

-- Valid queries, one a line, that the guard must let through. They run in tpch.tiny.
SELECT l_returnflag, sum(l_extendedprice * (1 - l_discount)), count(*) FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL '90' DAY GROUP BY l_returnflag ORDER BY 1
SELECT n_name, extract(year FROM o_orderdate) y, count(*) FROM orders, customer, nation WHERE o_custkey = c_custkey AND c_nationkey = n_nationkey AND substring(c_phone FROM 1 FOR 2) IN ('13', '31') AND NOT EXISTS (SELECT * FROM supplier WHERE s_suppkey = c_custkey) GROUP BY 1, 2 HAVING count(*) > (SELECT count(*) FROM region) LIMIT 5
WITH by_store AS (SELECT s_state, s_city, sum(s_floor_space) space, grouping(s_state, s_city) AS level FROM tpcds.tiny.store GROUP BY ROLLUP (s_state, s_city)) SELECT *, rank() OVER (PARTITION BY level ORDER BY space DESC) FROM by_store ORDER BY level FETCH FIRST 2 ROWS WITH TIES
SELECT transform(filter(ARRAY[1, 2], x -> x > 1), x -> x * 2)[1], reduce(ARRAY[1], 0, (s, x) -> s + x, s -> s), map_filter(MAP(ARRAY['a'], ARRAY[1]), (k, v) -> v > 0)['a']
SELECT n, k, v FROM region CROSS JOIN UNNEST(MAP(ARRAY[r_name], ARRAY[r_regionkey])) WITH ORDINALITY AS t (k, v, n), LATERAL (SELECT v + 1) AS l (w)
SELECT (CAST(ROW(1, ARRAY[2]) AS ROW(a bigint, b ARRAY(bigint)))).*, TRY_CAST(NULL AS MAP<varchar, int>) IS NULL FROM (VALUES 1, 2) WHERE false OFFSET 1
SELECT json_value('{"a":1}', 'lax $.a' RETURNING int DEFAULT 0 ON EMPTY), json_query('[1]', 'lax $[*]' WITH ARRAY WRAPPER), json_object('a': 1, KEY 'b' VALUE 2 WITH UNIQUE KEYS)
SELECT listagg(r_name, ',' ON OVERFLOW TRUNCATE WITH COUNT) WITHIN GROUP (ORDER BY r_name), count(*) FILTER (WHERE r_regionkey IS DISTINCT FROM 1) FROM region GROUP BY DISTINCT CUBE (r_comment)
SELECT U&'\0041', X'00 ff', 0x1F, 1_000, .5e-1, 1., trim(BOTH 'x' FROM 'xax'), TIMESTAMP '2024-01-01 UTC' AT TIME ZONE 'Asia/Tokyo', 1 AS "é"
SELECT sum(r_regionkey) OVER w, lag(r_name) IGNORE NULLS OVER v FROM region TABLESAMPLE BERNOULLI (100) WINDOW v AS (ORDER BY r_name), w AS (v ROWS 1 PRECEDING)
SELECT * FROM nation MATCH_RECOGNIZE (ORDER BY n_nationkey MEASURES last(up.n_name) AS top PATTERN (^? start {- up{1,2}? -} $?) DEFINE up AS n_regionkey > prev(n_regionkey))
SELECT * FROM TABLE(sequence(start => 1, stop => 3)), TABLE(exclude_columns(input => TABLE(region), columns => DESCRIPTOR(r_comment)))
WITH RECURSIVE t (n) AS (VALUES 1 UNION ALL SELECT n + 1 FROM t WHERE n < 3) SELECT n FROM t INTERSECT ALL (SELECT r_regionkey FROM region)

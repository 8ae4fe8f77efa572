-- Fixture for trino.jsonl, in an Iceberg catalog named `lake`.
CREATE SCHEMA lake.shop;
CREATE SCHEMA lake.hr;
CREATE TABLE lake.shop.customers (id, name, email, region, created_at) AS VALUES
  (1, 'Ada Moss', 'ada@example.com', 'north', TIMESTAMP '2024-01-05 09:00:00'),
  (2, 'Ben O''Hara', 'ben@example.org', 'south', TIMESTAMP '2024-02-10 12:30:00'),
  (3, 'Chloé Durand', NULL, 'north', TIMESTAMP '2024-03-15 18:45:00'),
  (4, 'Dev Rao', 'dev@example.com', 'west', TIMESTAMP '2024-04-20 07:15:00');
CREATE TABLE lake.shop.orders (id, customer_id, total, status, placed_at, tags, details) AS VALUES
  (1, 1, 120.00, 'paid', TIMESTAMP '2024-05-01 10:00:00', ARRAY['gift', 'rush'], '{"channel":"web"}'),
  (2, 1, 35.50, 'refunded', TIMESTAMP '2024-05-03 11:00:00', ARRAY[], '{"channel":"app","coupon":"MAY"}'),
  (3, 2, 560.25, 'paid', TIMESTAMP '2024-06-11 15:20:00', ARRAY['bulk'], '{"channel":"web"}'),
  (4, 3, 18.00, 'pending', TIMESTAMP '2024-06-12 23:59:00', ARRAY['gift'], NULL),
  (5, 2, 74.10, 'paid', TIMESTAMP '2024-07-02 08:05:00', ARRAY['rush', 'bulk'], '{"channel":"store"}');
CREATE TABLE lake.hr.salaries (id, employee, salary) AS VALUES (1, 'Eve Lund', 71000.00), (2, 'Finn Cole', 64000.00);
CREATE VIEW lake.shop.customer_totals AS
  SELECT c.id, c.name, count(o.id) AS order_count, coalesce(sum(o.total), 0) AS spent
  FROM lake.shop.customers c LEFT JOIN lake.shop.orders o ON o.customer_id = c.id GROUP BY c.id, c.name;

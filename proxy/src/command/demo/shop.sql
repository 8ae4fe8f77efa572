CREATE TABLE customers (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT, country TEXT NOT NULL
);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price REAL NOT NULL);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY,
  customer_id INTEGER NOT NULL REFERENCES customers,
  product_id INTEGER NOT NULL REFERENCES products,
  quantity INTEGER NOT NULL,
  placed_on TEXT NOT NULL
);
CREATE TABLE salaries (id INTEGER PRIMARY KEY, job TEXT NOT NULL, salary INTEGER NOT NULL);

INSERT INTO customers (name, email, country) VALUES
  ('Harbour Café', 'orders@harbour.example', 'Portugal'),
  ('Northside Books', 'hello@northside.example', 'Canada'),
  ('Studio Kumo', 'info@kumo.example', 'Japan'),
  ('The Corner Deli', NULL, 'Ireland'),
  ('Alto Hotel', 'kitchen@alto.example', 'Chile');
INSERT INTO products (name, price) VALUES
  ('Espresso beans', 18.5), ('Green tea', 7.25), ('Hand grinder', 42), ('Paper filters', 3.75);
INSERT INTO salaries (job, salary) VALUES ('Roaster', 52000), ('Buyer', 61000), ('Driver', 39000);

WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 240)
INSERT INTO orders
SELECT n, 1 + n * n % 11 % 5, 1 + n * 5 % 7 % 4, 1 + n % 6, date('2026-01-01', n || ' days')
FROM numbers;

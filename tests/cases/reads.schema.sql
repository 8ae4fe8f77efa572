-- For reads.txt, on every engine. The tables share column names, so a name can be misresolved.
CREATE TABLE customers (id varchar(9), name varchar(9), email varchar(9), region varchar(9));
CREATE TABLE suppliers (id varchar(9), company varchar(9), email varchar(9), city varchar(9));
CREATE TABLE orders (id varchar(9), customer varchar(9), total varchar(9), city varchar(9));
INSERT INTO customers VALUES ('a', 'b', 'c', 'a'), ('b', 'b', 'a', 'c'), ('c', 'a', 'b', 'b');
INSERT INTO suppliers VALUES ('a', 'a', 'c', 'b'), ('b', 'c', 'b', 'a'), ('c', 'b', 'b', 'c');
INSERT INTO orders VALUES ('a', 'c', 'a', 'b'), ('b', 'a', 'b', 'c'), ('c', 'a', 'c', 'c');
CREATE VIEW contacts AS SELECT id, name, email AS address FROM customers WHERE region <> 'x';
CREATE VIEW mailing (target, name) AS SELECT upper(address), name FROM contacts;
CREATE VIEW everyone AS SELECT name, email FROM customers UNION ALL SELECT company, city FROM suppliers;
CREATE VIEW people AS SELECT DISTINCT name, email FROM customers;
CREATE VIEW staged AS WITH source AS (SELECT * FROM customers) SELECT id, email FROM source;
CREATE VIEW counts AS SELECT email, count(name) AS n, count(id) AS m FROM customers GROUP BY 1;

\getenv store_password STORE_PASSWORD
\getenv analyst_password ANALYST_PASSWORD

CREATE ROLE dq LOGIN PASSWORD :'store_password';
CREATE DATABASE dq OWNER dq;
REVOKE ALL ON DATABASE dq FROM PUBLIC;

CREATE ROLE analyst LOGIN PASSWORD :'analyst_password';
CREATE DATABASE shop;
\connect shop
CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL, price numeric NOT NULL);
INSERT INTO products VALUES (1, 'Green tea', 6.15), (2, 'Hand grinder', 42.00);
GRANT SELECT ON products TO analyst;

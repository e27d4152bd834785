CREATE TABLE prices (product VARCHAR PRIMARY KEY, price DOUBLE, ts BIGINT) WITH (VERSION='ts');
CREATE TABLE tags (tag VARCHAR);
CREATE TABLE staged AS SELECT page, COUNT(DISTINCT user_id) AS guests, MAX(ms) AS slowest FROM clicks GROUP BY page;
CREATE TABLE recomputed AS SELECT product, MAX(qty) AS most FROM orders GROUP BY product;
CREATE TABLE slowest AS SELECT page, ms FROM clicks ORDER BY ms DESC LIMIT 3;
CREATE STREAM ever AS SELECT c.page, b.amount FROM clicks c JOIN buys b ON c.user_id = b.user_id;
CREATE TABLE shared AS WITH totals AS (SELECT user_id, SUM(amount) AS total FROM buys GROUP BY user_id)
  SELECT a.user_id, b.user_id AS other FROM totals a JOIN totals b ON a.total = b.total;
CREATE TABLE reached AS WITH RECURSIVE r (node) AS (SELECT 1 UNION SELECT dst FROM r JOIN edges ON src = node) SELECT * FROM r;
CREATE TABLE conditional AS SELECT name, qty FROM users u LEFT JOIN orders o ON u.user_id = o.user_id AND o.qty > u.ts;

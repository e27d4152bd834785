CREATE TABLE orders (id INT PRIMARY KEY, customer VARCHAR, amount DOUBLE);
CREATE STREAM clicks (id INT, page VARCHAR);

-- Syntax.
SELEC 1;
--> Syntax error: expected a statement, found SELEC
-->   SELEC 1;
-->   ^^^^^
--> hint: did you mean SELECT?
SELECT id FORM orders;
--> Syntax error: expected the end of the statement, found orders
-->   SELECT id FORM orders;
-->                  ^^^^^^
--> hint: did you mean FROM?
SELECT id FROM orders WHER id = 1;
--> Syntax error: expected the end of the statement, found id
-->   SELECT id FROM orders WHER id = 1;
-->                              ^^
--> hint: did you mean WHERE?
SELECT id,, FROM orders;
--> Syntax error: expected an expression, found ,
-->   SELECT id,, FROM orders;
-->             ^
SELECT (1 + 2;
--> Syntax error: expected a comma or ), found the end of the statement
-->   SELECT (1 + 2;
-->                ^
SELECT 'open;
--> Syntax error: this quote is never closed
-->   SELECT 'open;
-->          ^
SELECT 1 SELECT 2;
--> Syntax error: expected the end of the statement, found SELECT
-->   SELECT 1 SELECT 2;
-->            ^^^^^^
--> hint: end the statement before it with a semicolon
SELECT 1 FROM clicks WINDOW TUMBLNG (SIZE 1 HOUR);
--> Syntax error: expected TUMBLING, HOPPING or SESSION, found TUMBLNG
-->   SELECT 1 FROM clicks WINDOW TUMBLNG (SIZE 1 HOUR);
-->                               ^^^^^^^
--> hint: did you mean TUMBLING?
SELECT NOW() + INTERVAL 'soon';
--> Type error: cannot cast 'soon' to INTERVAL: write it like '1 day 2 hours' or '01:30:00'
-->   SELECT NOW() + INTERVAL 'soon';
-->                  ^^^^^^^^^^^^^^^

-- Names.
SELECT * FROM ordrs;
--> UnknownRelation error: there is no stream or table called ordrs
-->   SELECT * FROM ordrs;
-->                 ^^^^^
--> hint: did you mean orders?
SELECT custmer FROM orders;
--> UnknownColumn error: there is no column called custmer
-->   SELECT custmer FROM orders;
-->          ^^^^^^^
--> hint: did you mean customer?
SELECT order.id FROM orders;
--> UnknownRelation error: nothing in FROM is called order
-->   SELECT order.id FROM orders;
-->          ^^^^^
--> hint: did you mean orders?
SELECT id FROM orders JOIN clicks ON true;
--> Invalid error: the column id is ambiguous
-->   SELECT id FROM orders JOIN clicks ON true;
-->          ^^
--> hint: write orders.id or clicks.id
SELECT * FROM orders, orders;
--> Invalid error: orders is in FROM twice
-->   SELECT * FROM orders, orders;
-->                         ^^^^^^
--> hint: give each an alias of its own
SELECT UPPR(customer) FROM orders;
--> UnknownFunction error: there is no function UPPR
-->   SELECT UPPR(customer) FROM orders;
-->          ^^^^^^^^^^^^^^
--> hint: did you mean UPPER?
SELECT ROWTIME FROM orders;
--> UnknownColumn error: there is no column called ROWTIME
-->   SELECT ROWTIME FROM orders;
-->          ^^^^^^^
--> hint: only streams have a ROWTIME, and source tables inside views: select it there, as a column
CREATE TABLE orders (id INT);
--> AlreadyExists error: orders exists already
-->   CREATE TABLE orders (id INT);
-->                ^^^^^^
--> hint: use CREATE OR REPLACE, or IF NOT EXISTS
CREATE TABLE t (a INT, A INT);
--> AlreadyExists error: the name A is used twice
-->   CREATE TABLE t (a INT, A INT);
-->                          ^
CREATE TABLE t (a VARCHR);
--> Type error: there is no type called VARCHR
-->   CREATE TABLE t (a VARCHR);
-->                     ^^^^^^
--> hint: did you mean VARCHAR?
CREATE TABLE t (a INT) WITH (PAHT='t.csv');
--> Unsupported error: the option PAHT is not supported
-->   CREATE TABLE t (a INT) WITH (PAHT='t.csv');
-->                                ^^^^^^^^^^^^
--> hint: did you mean PATH?
CREATE STREAM s (at BIGINT) WITH (TIMESTAMP='att');
--> UnknownColumn error: there is no column called att
-->   CREATE STREAM s (at BIGINT) WITH (TIMESTAMP='att');
-->                                     ^^^^^^^^^^^^^^^
--> hint: did you mean at?
CREATE VIEW v AS SELECT id AS a, amount AS a FROM orders;
--> AlreadyExists error: two columns are called a
-->   CREATE VIEW v AS SELECT id AS a, amount AS a FROM orders;
-->                                    ^^^^^^

-- Types.
SELECT customer * 2 FROM orders;
--> Type error: cannot compute VARCHAR * INT
-->   SELECT customer * 2 FROM orders;
-->          ^^^^^^^^^^^^
--> hint: add a CAST
SELECT 1 FROM orders WHERE amount;
--> Type error: expected BOOLEAN, found DOUBLE
-->   SELECT 1 FROM orders WHERE amount;
-->                              ^^^^^^
SELECT id FROM orders UNION SELECT customer FROM orders;
--> Type error: customer is VARCHAR on the right, and INT on the left
-->   SELECT id FROM orders UNION SELECT customer FROM orders;
-->                         ^^^^^
--> hint: add a CAST
SELECT id FROM orders UNION SELECT 1, 2;
--> Invalid error: the left side has 1 column, and the right has 2
-->   SELECT id FROM orders UNION SELECT 1, 2;
-->                         ^^^^^
SELECT (SELECT id, amount FROM orders);
--> Invalid error: this subquery must give one column, not 2
-->   SELECT (SELECT id, amount FROM orders);
-->          ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
INSERT INTO orders VALUES (1, 'a', 'much');
--> Type error: for amount: cannot cast 'much' to DOUBLE
-->   INSERT INTO orders VALUES (1, 'a', 'much');
-->                                      ^^^^^^
INSERT INTO orders VALUES (3000000000, 'a', 1);
--> Expression error: cannot cast 3000000000 to INT
-->   INSERT INTO orders VALUES (3000000000, 'a', 1);
-->                              ^^^^^^^^^^
INSERT INTO orders VALUES (1, 'a');
--> Invalid error: expected 3 values, found 2
-->   INSERT INTO orders VALUES (1, 'a');
-->                              ^^^^^^
INSERT INTO orders (amount) VALUES (1);
--> Invalid error: the key column id needs a value
-->   INSERT INTO orders (amount) VALUES (1);
-->               ^^^^^^

-- Things out of place.
SELECT customer, amount FROM orders GROUP BY customer;
--> Invalid error: amount is neither in GROUP BY nor inside an aggregate
-->   SELECT customer, amount FROM orders GROUP BY customer;
-->                    ^^^^^^
SELECT customer, (SELECT o.amount) FROM orders o GROUP BY customer;
--> Invalid error: amount is neither in GROUP BY nor inside an aggregate
-->   SELECT customer, (SELECT o.amount) FROM orders o GROUP BY customer;
-->                    ^^^^^^^^^^^^^^^^^
SELECT id FROM orders WHERE SUM(amount) > 1;
--> Invalid error: an aggregate cannot be used in WHERE
-->   SELECT id FROM orders WHERE SUM(amount) > 1;
-->                               ^^^^^^^^^^^
--> hint: use HAVING
SELECT SUM(MAX(amount)) FROM orders;
--> Invalid error: an aggregate cannot be used in an aggregate
-->   SELECT SUM(MAX(amount)) FROM orders;
-->              ^^^^^^^^^^^
SELECT id FROM orders WHERE RANK() OVER () = 1;
--> Invalid error: a window function cannot be used in WHERE
-->   SELECT id FROM orders WHERE RANK() OVER () = 1;
-->                               ^^^^^^^^^^^^^^
--> hint: use QUALIFY
SELECT RANK() FROM orders;
--> Invalid error: RANK needs an OVER clause
-->   SELECT RANK() FROM orders;
-->          ^^^^
SELECT DISTINCT customer FROM orders ORDER BY amount;
--> Invalid error: with DISTINCT, ORDER BY can use only what is selected
-->   SELECT DISTINCT customer FROM orders ORDER BY amount;
-->                                                 ^^^^^^
SELECT id FROM orders ORDER BY 2;
--> Invalid error: the select list has 1 column
-->   SELECT id FROM orders ORDER BY 2;
-->                                  ^
SELECT id FROM orders LIMIT -1;
--> Invalid error: a count of rows must be zero or more
-->   SELECT id FROM orders LIMIT -1;
-->                               ^^

-- Streams and tables.
CREATE STREAM s (id INT PRIMARY KEY);
--> Invalid error: a stream has no primary key
-->   CREATE STREAM s (id INT PRIMARY KEY);
-->                           ^^^^^^^^^^^
--> hint: write KEY, or declare a TABLE if later records replace earlier ones
DELETE FROM clicks;
--> Invalid error: clicks is a stream, and its events cannot be changed or deleted
-->   DELETE FROM clicks;
-->               ^^^^^^
--> hint: declare it as a TABLE, or insert a compensating event
CREATE STREAM s AS SELECT customer FROM orders;
--> Invalid error: a stream over a table is its changelog, and this table has no key
-->   CREATE STREAM s AS SELECT customer FROM orders;
-->                      ^^^^^^^^^^^^^^^^^^^^^^^^^^^
--> hint: select its primary key, or its grouping columns and window; or use CREATE TABLE
CREATE VIEW v AS SELECT * FROM orders LEFT JOIN clicks USING (id);
--> Unsupported error: an outer join that preserves the table of a lookup is not supported
-->   CREATE VIEW v AS SELECT * FROM orders LEFT JOIN clicks USING (id);
-->                                         ^^^^^^^^^
--> hint: to join all events so far, first gather them: CREATE TABLE t AS SELECT * FROM the stream
CREATE VIEW v AS SELECT * FROM clicks JOIN orders WITHIN 1 HOUR USING (id);
--> Invalid error: WITHIN joins two streams, and one of these is a table
-->   CREATE VIEW v AS SELECT * FROM clicks JOIN orders WITHIN 1 HOUR USING (id);
-->                                         ^^^^
--> hint: leave it out, or use ASOF JOIN to pick a table's row by time
CREATE VIEW v AS SELECT * FROM clicks c ASOF JOIN orders o ON c.id = o.id;
--> Invalid error: an ASOF join must compare a pair of times
-->   CREATE VIEW v AS SELECT * FROM clicks c ASOF JOIN orders o ON c.id = o.id;
-->                                           ^^^^^^^^^
--> hint: write ON a.key = b.key AND a.time >= b.time
CREATE VIEW v AS SELECT LATEST_BY_OFFSET(amount) FROM orders;
--> Invalid error: LATEST_BY_OFFSET needs a stream: the rows of a table have no order
-->   CREATE VIEW v AS SELECT LATEST_BY_OFFSET(amount) FROM orders;
-->                           ^^^^^^^^^^^^^^^^^^^^^^^^
--> hint: use ARG_MAX(value, time) or ARG_MIN(value, time)
CREATE VIEW v AS SELECT COUNT(*) FROM orders WINDOW TUMBLING (SIZE 1 HOUR);
--> Invalid error: a WINDOW groups the events of a stream, and this is a table
-->   CREATE VIEW v AS SELECT COUNT(*) FROM orders WINDOW TUMBLING (SIZE 1 HOUR);
-->                                                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
--> hint: group by DATE_TRUNC of a time column, or window the table's changelog stream
CREATE VIEW v AS SELECT COUNT(*) FROM clicks EMIT FINAL;
--> Invalid error: EMIT FINAL needs a WINDOW to close
-->   CREATE VIEW v AS SELECT COUNT(*) FROM clicks EMIT FINAL;
-->                                                ^^^^^^^^^^
CREATE VIEW v AS SELECT COUNT(*) FROM clicks WINDOW HOPPING (SIZE 2 DAYS, ADVANCE BY 1 SECOND);
--> Limit error: an event may fall in at most 100000 hopping windows
-->   CREATE VIEW v AS SELECT COUNT(*) FROM clicks WINDOW HOPPING (SIZE 2 DAYS, ADVANCE BY 1 SECOND);
-->                                                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
--> hint: advance by more
CREATE VIEW v AS SELECT COUNT(*) FROM clicks WINDOW TUMBLING (SIZE 1 DAY, TIMEZONE 'Mars/Olympus');
--> Invalid error: 'Mars/Olympus' is not a time zone; write one such as 'Asia/Tokyo' or '+09:00'
-->   CREATE VIEW v AS SELECT COUNT(*) FROM clicks WINDOW TUMBLING (SIZE 1 DAY, TIMEZONE 'Mars/Olympus');
-->                                                ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
CREATE VIEW v AS SELECT id, NOW() AS seen FROM orders;
--> Unsupported error: this use of the clock in a view over a table is not supported
-->   CREATE VIEW v AS SELECT id, NOW() AS seen FROM orders;
-->   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
--> hint: compare a column with it in WHERE, as in at > NOW() - INTERVAL '1 hour', or read it once for each event in a CREATE STREAM
INSERT INTO orders SELECT id, page, 1 FROM clicks;
--> Invalid error: an INSERT that reads a stream is a standing query, from a stream to a stream
-->   INSERT INTO orders SELECT id, page, 1 FROM clicks;
-->                      ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
--> hint: to keep a table current, use CREATE TABLE … AS

-- What is not supported is refused by name.
CREATE TABLE t (a INT REFERENCES orders);
--> Unsupported error: REFERENCES is not supported
-->   CREATE TABLE t (a INT REFERENCES orders);
-->                         ^^^^^^^^^^
CREATE INDEX by_amount ON orders (ABS(amount));
--> Unsupported error: an index on an expression is not supported
-->   CREATE INDEX by_amount ON orders (ABS(amount));
-->                                     ^^^
--> hint: index a view that selects it
CREATE INDEX by_amount ON orders (amount) WHERE amount > 0;
--> Unsupported error: a partial index is not supported
-->   CREATE INDEX by_amount ON orders (amount) WHERE amount > 0;
-->                                             ^^^^^
CREATE STREAM t (a INT UNIQUE);
--> Invalid error: t is a stream, which keeps no rows to index or to compare
-->   CREATE STREAM t (a INT UNIQUE);
-->                    ^
--> hint: declare it as a TABLE
CREATE TABLE t (a INT PRIMARY KEY, b INT UNIQUE, v INT) WITH (VERSION='v');
--> Invalid error: a table with a VERSION takes records in any order, so it has no UNIQUE
-->   CREATE TABLE t (a INT PRIMARY KEY, b INT UNIQUE, v INT) WITH (VERSION='v');
-->                                      ^
DROP INDEX by_amount;
--> UnknownRelation error: there is no index called by_amount
-->   DROP INDEX by_amount;
-->              ^^^^^^^^^
PRINT 'clicks';
--> Unsupported error: PRINT is not supported
-->   PRINT 'clicks';
-->   ^^^^^
SELECT SUM(amount) OVER (ORDER BY id ROWS 1 PRECEDING EXCLUDE TIES) FROM orders;
--> Unsupported error: EXCLUDE is not supported
-->   SELECT SUM(amount) OVER (ORDER BY id ROWS 1 PRECEDING EXCLUDE TIES) FROM orders;
-->                                                         ^^^^^^^
WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT a.n FROM r a, r b) SELECT * FROM r;
--> Unsupported error: joining a recursive query with itself is not supported
-->   WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT a.n FROM r a, r b) SELECT * FROM r;
-->                                     ^^^^^
WITH RECURSIVE r (n) AS (SELECT 0 UNION SELECT n + amount FROM r, orders) SELECT * FROM r;
--> Type error: expected INT, found DOUBLE
-->   WITH RECURSIVE r (n) AS (SELECT 0 UNION SELECT n + amount FROM r, orders) SELECT * FROM r;
-->                                     ^^^^^
--> hint: the first rows decide the types: cast n there

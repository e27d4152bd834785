CREATE TABLE stock (id INT PRIMARY KEY, code VARCHAR UNIQUE, n INT DEFAULT 0);
CREATE TABLE total AS SELECT SUM(n) AS n FROM stock;

-- RETURNING
INSERT INTO stock (id, code) VALUES (1, 'a'), (2, 'b') RETURNING *;
--> id | code | n
--> 1 | a | 0
--> 2 | b | 0
UPDATE stock s SET n = n + id WHERE id = 2 RETURNING s.id, n * 10 AS tenfold;
--> id | tenfold
--> 2 | 20
DELETE FROM stock WHERE id = 1 RETURNING code;
--> code
--> a
DELETE FROM stock WHERE id = 1 RETURNING code;
--> code
DELETE FROM stock RETURNING SUM(n);
--> Invalid error: an aggregate cannot be used in RETURNING
-->   DELETE FROM stock RETURNING SUM(n);
-->                               ^^^^^^

-- ON CONFLICT
INSERT INTO stock VALUES (2, 'x', 5), (3, 'b', 5), (4, 'd', 5), (4, 'e', 5) ON CONFLICT DO NOTHING RETURNING id, code;
--> id | code
--> 4 | d
INSERT INTO stock VALUES (2, 'x', 5), (5, 'e', 1) ON CONFLICT (id) DO UPDATE SET n = stock.n + excluded.n RETURNING *;
--> id | code | n
--> 2 | b | 7
--> 5 | e | 1
INSERT INTO stock VALUES (9, 'd', 1) ON CONFLICT (code) DO UPDATE SET n = excluded.n WHERE excluded.n > stock.n RETURNING *;
--> id | code | n
INSERT INTO stock VALUES (2, 'x', 1), (2, 'y', 1) ON CONFLICT (id) DO UPDATE SET n = 0;
--> Data error: ON CONFLICT DO UPDATE cannot affect a row a second time
-->   INSERT INTO stock VALUES (2, 'x', 1), (2, 'y', 1) ON CONFLICT (id) DO UPDATE SET…
-->   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
INSERT INTO stock VALUES (2, 'x', 1) ON CONFLICT (n) DO NOTHING;
--> Invalid error: stock has no such PRIMARY KEY or UNIQUE constraint
-->   INSERT INTO stock VALUES (2, 'x', 1) ON CONFLICT (n) DO NOTHING;
-->                                        ^^^^^^^^^^^
INSERT INTO stock VALUES (2, 'x', 1) ON CONFLICT DO UPDATE SET n = 0;
--> Invalid error: DO UPDATE needs the columns or the constraint that conflicts
-->   INSERT INTO stock VALUES (2, 'x', 1) ON CONFLICT DO UPDATE SET n = 0;
-->                                        ^^^^^^^^^^^
SELECT * FROM total;
--> n
--> 13

-- Savepoints
SAVEPOINT a;
--> Usage error: only a transaction has savepoints
-->   SAVEPOINT a;
-->   ^^^^^^^^^^^
--> hint: BEGIN first
BEGIN;
DELETE FROM stock WHERE id = 2;
SAVEPOINT a;
DELETE FROM stock;
CREATE TABLE other (n INT);
ROLLBACK TO a;
SELECT * FROM total;
--> n
--> 6
RELEASE a;
COMMIT;
SELECT id FROM stock ORDER BY id;
--> id
--> 4
--> 5
SELECT * FROM other;
--> UnknownRelation error: there is no stream or table called other
-->   SELECT * FROM other;
-->                 ^^^^^

-- The catalog
SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1;
--> table_name | table_type
--> stock | BASE TABLE
--> total | VIEW
SELECT attname, format_type(atttypid, atttypmod) AS type FROM pg_attribute WHERE attrelid = 'stock'::regclass ORDER BY attnum;
--> attname | type
--> id | integer
--> code | text
--> n | integer
CREATE TABLE names AS SELECT relname FROM pg_catalog.pg_class;
--> Unsupported error: a definition or a push query cannot read the catalog or the connection
-->   CREATE TABLE names AS SELECT relname FROM pg_catalog.pg_class;
-->                                                        ^^^^^^^^

-- With no database to follow
CREATE TABLE orders WITH (POSTGRES_TABLE='orders');
--> Usage error: no PostgreSQL database has been given
-->   CREATE TABLE orders WITH (POSTGRES_TABLE='orders');
-->                ^^^^^^
--> hint: give one with Replay::postgres
WAIT FOR POSTGRES;
--> Usage error: no PostgreSQL database has been given
-->   WAIT FOR POSTGRES;
-->   ^^^^^^^^^^^^^^^^^
--> hint: give one with Replay::postgres

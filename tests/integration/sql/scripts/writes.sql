CREATE TABLE stock (id INT PRIMARY KEY, code VARCHAR UNIQUE, n INT DEFAULT 0);
CREATE TABLE total AS SELECT SUM(n) AS n FROM stock;

-- RETURNING
INSERT INTO stock (id, code) VALUES (1, 'a'), (2, 'b') RETURNING *;
UPDATE stock s SET n = n + id WHERE id = 2 RETURNING s.id, n * 10 AS tenfold;
DELETE FROM stock WHERE id = 1 RETURNING code;
DELETE FROM stock WHERE id = 1 RETURNING code;
DELETE FROM stock RETURNING SUM(n);

-- ON CONFLICT
INSERT INTO stock VALUES (2, 'x', 5), (3, 'b', 5), (4, 'd', 5), (4, 'e', 5) ON CONFLICT DO NOTHING RETURNING id, code;
INSERT INTO stock VALUES (2, 'x', 5), (5, 'e', 1) ON CONFLICT (id) DO UPDATE SET n = stock.n + excluded.n RETURNING *;
INSERT INTO stock VALUES (9, 'd', 1) ON CONFLICT (code) DO UPDATE SET n = excluded.n WHERE excluded.n > stock.n RETURNING *;
INSERT INTO stock VALUES (2, 'x', 1), (2, 'y', 1) ON CONFLICT (id) DO UPDATE SET n = 0;
INSERT INTO stock VALUES (2, 'x', 1) ON CONFLICT (n) DO NOTHING;
INSERT INTO stock VALUES (2, 'x', 1) ON CONFLICT DO UPDATE SET n = 0;
SELECT * FROM total;

-- Savepoints
SAVEPOINT a;
BEGIN;
DELETE FROM stock WHERE id = 2;
SAVEPOINT a;
DELETE FROM stock;
CREATE TABLE other (n INT);
ROLLBACK TO a;
SELECT * FROM total;
RELEASE a;
COMMIT;
SELECT id FROM stock ORDER BY id;
SELECT * FROM other;

-- The catalog
SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1;
SELECT attname, format_type(atttypid, atttypmod) AS type FROM pg_attribute WHERE attrelid = 'stock'::regclass ORDER BY attnum;
CREATE TABLE names AS SELECT relname FROM pg_catalog.pg_class;

-- With no database to follow
CREATE TABLE orders WITH (POSTGRES_TABLE='orders');
WAIT FOR POSTGRES;

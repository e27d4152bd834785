-- Constraints.
CREATE TABLE stock (item VARCHAR PRIMARY KEY, units INT NOT NULL DEFAULT 1 CHECK (units >= 0), price NUMERIC,
  CONSTRAINT priced CHECK (units = 0 OR price > 0));
INSERT INTO stock (item, price) VALUES ('tea', 2.5);
INSERT INTO stock VALUES ('jam', DEFAULT, 3), ('rye', 0, NULL);
INSERT INTO stock VALUES ('oil', 2, 1), ('ink', NULL, 1);
--> NotNull error: the column units is NOT NULL, and has no value
-->   INSERT INTO stock VALUES ('oil', 2, 1), ('ink', NULL, 1);
-->   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
INSERT INTO stock VALUES ('oil', -1, 1);
--> Check error: the row breaks CHECK (units >= 0)
-->   INSERT INTO stock VALUES ('oil', -1, 1);
-->   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
UPDATE stock SET price = 0;
--> Check error: the row breaks the constraint priced, CHECK (units = 0 OR price > 0)
-->   UPDATE stock SET price = 0;
-->   ^^^^^^^^^^^^^^^^^^^^^^^^^^
INSERT INTO stock VALUES ('oil', 1, 0.12345);
--> Expression error: 0.12345 does not fit DECIMAL(18, 3): it would be rounded; write DECIMAL(38, 5) in place of NUMERIC
-->   INSERT INTO stock VALUES ('oil', 1, 0.12345);
-->                                       ^^^^^^^
FROM stock ORDER BY item;
--> item | units | price
--> jam | 1 | 3.000
--> rye | 0 | NULL
--> tea | 1 | 2.500

-- Microseconds, and finer digits in a key.
CREATE TABLE ticks (at TIMESTAMPTZ PRIMARY KEY, n INT);
INSERT INTO ticks VALUES ('2024-03-04 09:00:00.000001+09', 1), ('2024-03-04 00:00:00.000002Z', 2), ('infinity', 3);
INSERT INTO ticks VALUES ('2024-03-04 00:00:00.0000021Z', 4);
--> Type error: for at: cannot cast '2024-03-04 00:00:00.0000021Z' to TIMESTAMPTZ: it has digits finer than a microsecond, and dropping them could confuse two rows; declare the column as VARCHAR, or as BIGINT if it is written as a count
-->   INSERT INTO ticks VALUES ('2024-03-04 00:00:00.0000021Z', 4);
-->                             ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
SELECT * FROM ticks ORDER BY at;
--> at | n
--> 2024-03-04T00:00:00.000001Z | 1
--> 2024-03-04T00:00:00.000002Z | 2
--> infinity | 3

-- A sorted subquery and a top-N view keep their order.
CREATE TABLE scores (id INT PRIMARY KEY, points INT, back INT);
INSERT INTO scores VALUES (1, 10, 0), (2, 30, 1), (3, 20, 2), (4, 30, 1);
CREATE VIEW best AS SELECT id FROM scores ORDER BY points DESC, id DESC LIMIT 3;
SELECT * FROM best;
--> id
--> 4
--> 2
--> 3
SELECT id FROM (SELECT * FROM scores ORDER BY id DESC) LIMIT 2;
--> id
--> 4
--> 3
SELECT STRING_AGG(id, ' ') AS ids FROM (SELECT id FROM scores ORDER BY points, id DESC);
--> ids
--> 1 3 4 2

-- Frames of groups, and offsets from a column.
SELECT id, SUM(points) OVER (ORDER BY points GROUPS 1 PRECEDING) AS near, LAG(id, back) OVER (ORDER BY id) AS earlier,
  FROM scores ORDER BY id;
--> id | near | earlier
--> 1 | 10 | 1
--> 2 | 80 | 1
--> 3 | 30 | 1
--> 4 | 80 | 3

-- Windows as tables.
CREATE STREAM clicks (page VARCHAR, at TIMESTAMP) WITH (TIMESTAMP='at');
CREATE TABLE tumbled AS SELECT window_start, window_end, COUNT(*) AS n
  FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(at), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end;
CREATE TABLE hopped AS SELECT window_start, COUNT(*) AS n
  FROM TABLE(HOP(TABLE clicks, DESCRIPTOR(at), INTERVAL '1' MINUTE, INTERVAL '2' MINUTE)) GROUP BY window_start, window_end;
CREATE TABLE hourly AS SELECT EXTRACT(HOUR FROM WINDOWSTART) AS hour, DATE_TRUNC('day', WINDOWEND) AS day, COUNT(*) AS n
  FROM clicks WINDOW TUMBLING (SIZE 1 HOUR);
INSERT INTO clicks VALUES ('a', '2024-03-04 09:00:10'), ('a', '2024-03-04 09:00:59.999999'), ('b', '2024-03-04 09:01');
SELECT * FROM tumbled ORDER BY 1;
--> window_start | window_end | n
--> 2024-03-04T09:00:00.000 | 2024-03-04T09:01:00.000 | 2
--> 2024-03-04T09:01:00.000 | 2024-03-04T09:02:00.000 | 1
SELECT * FROM hopped ORDER BY 1;
--> window_start | n
--> 2024-03-04T08:59:00.000 | 2
--> 2024-03-04T09:00:00.000 | 3
--> 2024-03-04T09:01:00.000 | 1
SELECT hour, day, n FROM hourly;
--> hour | day | n
--> 9 | 2024-03-04T00:00:00.000 | 3

-- An as-of join that looks ahead, and one with more conditions.
SELECT a.id, b.id AS next FROM scores a ASOF LEFT JOIN scores b ON a.id < b.id ORDER BY 1;
--> id | next
--> 1 | 2
--> 2 | 3
--> 3 | 4
--> 4 | NULL
SELECT a.id, b.id AS last FROM scores a ASOF LEFT JOIN scores b ON a.id > b.id AND b.points < 30 ORDER BY 1;
--> id | last
--> 1 | NULL
--> 2 | 1
--> 3 | 1
--> 4 | 3

-- Each view keeps the dialect that it was made in.
SET dialect = 'ksqldb';
CREATE VIEW cut AS SELECT id, CAST(points / 4e0 AS INT) AS quarter FROM scores;
RESET dialect;
CREATE VIEW rounded AS SELECT id, CAST(points / 4e0 AS INT) AS quarter FROM scores;
INSERT INTO scores VALUES (5, 7, 0);
SELECT cut.quarter AS cut, rounded.quarter AS rounded FROM cut JOIN rounded USING (id) WHERE id = 5;
--> cut | rounded
--> 1 | 2

-- With a topic and no dialect, only what means the same in both is accepted.
CREATE STREAM readings (celsius DOUBLE) WITH (KAFKA_TOPIC='readings', VALUE_FORMAT='JSON');
CREATE STREAM warm AS SELECT ABS(celsius) AS size FROM readings WHERE celsius > 20;
CREATE STREAM whole AS SELECT CAST(celsius AS INT) AS degrees FROM readings;
--> Invalid error: this means one thing in ksqlDB and another in standard SQL, and there is a KAFKA_TOPIC
-->   CREATE STREAM whole AS SELECT CAST(celsius AS INT) AS degrees FROM readings;
-->                                 ^^^^^^^^^^^^^^^^^^^^
--> hint: choose with SET dialect = 'ksqldb' or SET dialect = 'standard', or with EngineBuilder::dialect
SET dialect = 'standard';
CREATE STREAM whole AS SELECT CAST(celsius AS INT) AS degrees FROM readings;

CREATE STREAM clicks (who VARCHAR KEY, page VARCHAR, at BIGINT) WITH (TIMESTAMP='at');
CREATE STREAM buys (who VARCHAR KEY, items ARRAY<VARCHAR>, at BIGINT) WITH (TIMESTAMP='at');

CREATE TABLE tumbling AS SELECT who, COUNT(*) AS n FROM clicks WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY who;
CREATE TABLE hopping AS SELECT WINDOWSTART / 1000 AS second, COUNT(*) AS n FROM clicks
  WINDOW HOPPING (SIZE 2 SECONDS, ADVANCE BY 1 SECOND) GROUP BY 1;
CREATE TABLE sessions AS SELECT who, WINDOWEND - WINDOWSTART AS length, WINDOWSTART AS began, LATEST_BY_OFFSET(page) AS last
  FROM clicks WINDOW SESSION (1 SECOND) GROUP BY who;
CREATE STREAM closed AS SELECT who, COUNT(*) AS n FROM clicks WINDOW TUMBLING (SIZE 2 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY who EMIT FINAL;
CREATE TABLE closings AS SELECT ROWTIME AS instant, n FROM closed;
CREATE TABLE unanswered AS SELECT c.page, ROWTIME AS instant FROM clicks c LEFT JOIN buys b WITHIN (0 SECONDS, 1 SECOND) GRACE PERIOD 0 SECONDS ON c.who = b.who
  WHERE b.who IS NULL;
CREATE TABLE above_average AS SELECT page FROM clicks WHERE at > (SELECT AVG(at) FROM clicks);

-- Events keep their order: by record, and then by position in the array.
SELECT who, EXPLODE(items) AS item FROM buys EMIT CHANGES;
INSERT INTO clicks VALUES ('ann', 'home', 1000), ('ann', 'cart', 1900);
INSERT INTO buys VALUES ('ann', ARRAY['tea', 'jam'], 2500), ('ann', ARRAY['bun'], 2600);
--> +1 ann | tea
--> +1 ann | jam
--> +1 ann | bun
INSERT INTO clicks VALUES ('ann', 'help', 5000);
INSERT INTO clicks VALUES ('ann', 'late', 1500);
--> Late problem: the event of 1970-01-01T00:00:01.500 came after its window had closed
--> Late problem: the event of 1970-01-01T00:00:01.500 came after its WITHIN interval had expired

SELECT * FROM tumbling;
--> who | n | windowstart | windowend
--> ann | 3 | 1000 | 2000
--> ann | 1 | 5000 | 6000
DESCRIBE tumbling;
--> column | type | key
--> who | VARCHAR | PRIMARY KEY
--> n | BIGINT | NULL
--> windowstart | BIGINT | PRIMARY KEY
--> windowend | BIGINT | PRIMARY KEY
SELECT second, n FROM hopping;
--> second | n
--> 0 | 3
--> 1 | 3
--> 4 | 1
--> 5 | 1
SELECT * FROM sessions;
--> who | length | began | last | windowend
--> ann | 900 | 1000 | late | 1900
--> ann | 0 | 5000 | help | 5000
SELECT last FROM sessions WHERE WINDOWSTART > '1970-01-01T00:00:02' AND WINDOWEND BETWEEN '1970' AND '1971';
--> last
--> help
SELECT * FROM closings;
--> instant | n
--> 1999 | 2
SELECT * FROM unanswered;
--> page | instant
--> home | 1000
SELECT * FROM above_average;
--> page
--> help

-- A stream over a keyed table is its changelog.
CREATE TABLE stock (item VARCHAR PRIMARY KEY, units INT);
CREATE STREAM in_stock AS SELECT * FROM stock WHERE units > 0;
SELECT * FROM in_stock EMIT CHANGES;
INSERT INTO stock VALUES ('tea', 2);
--> +1 tea | 2 | false
INSERT INTO stock VALUES ('tea', 2);
UPDATE stock SET units = units - 2;
--> +1 tea | 2 | true

-- A standing insert, and keys.
CREATE STREAM pages (page VARCHAR KEY, who VARCHAR);
INSERT INTO pages SELECT who, page FROM clicks PARTITION BY page;
CREATE STREAM by_length AS SELECT * FROM pages PARTITION BY LEN(page);
DESCRIBE by_length;
--> column | type | key
--> page | VARCHAR | NULL
--> who | VARCHAR | NULL
--> KSQL_COL_0 | INT | KEY
SELECT * FROM by_length EMIT CHANGES LIMIT 1;
INSERT INTO clicks VALUES ('bob', 'home', 6000), ('bob', 'cart', 6001);
--> +1 home | bob | 4
INSERT INTO clicks (who, page) SELECT who, page FROM pages;
--> Invalid error: the events of clicks would come back to it
-->   INSERT INTO clicks (who, page) SELECT who, page FROM pages;
-->               ^^^^^^

-- Every operator that saves state, and every kind of accumulator.
CREATE STREAM clicks (id BIGINT, person INT, page VARCHAR, cost DECIMAL(6, 2), ratio DOUBLE, seen TIMESTAMP, ts BIGINT)
  WITH (PATH='clicks.csv', TIMESTAMP='ts');
CREATE STREAM buys (person INT, cents BIGINT, ts BIGINT) WITH (PATH='buys.csv', TIMESTAMP='ts');
CREATE TABLE people (person INT PRIMARY KEY, town VARCHAR, ts BIGINT) WITH (PATH='people.csv', TIMESTAMP='ts', VERSION='ts');
CREATE TABLE towns (town VARCHAR PRIMARY KEY) WITH (PATH='towns.csv');
CREATE TABLE links (a INT, b INT) WITH (PATH='links.csv');

CREATE TABLE totals AS SELECT page, COUNT(*) AS n, SUM(id) AS ids, SUM(cost) AS cost, SUM(ratio) AS ratio, AVG(cost) AS mean,
  BOOL_OR(id > 50) AS late, BIT_XOR(id) AS bits, VAR_POP(ratio) AS spread, CORR(ratio, id) AS trend,
  COUNT(*) FILTER (WHERE person = 1) AS ones FROM clicks GROUP BY page;
CREATE TABLE picked AS SELECT page, MIN(seen) AS earliest, MAX(cost) AS dearest, ARG_MAX(id, ratio) AS best,
  LATEST_BY_OFFSET(person) AS latest, EARLIEST_BY_OFFSET(seen, 2) AS firsts, TOPK(cost, 2) AS top,
  TOPKDISTINCT(person, 2) AS tops, COLLECT_SET(person) AS people FROM clicks GROUP BY page;
CREATE TABLE holistic AS SELECT person, MEDIAN(cost) AS middle, MODE(page) AS usual, HISTOGRAM(page) AS pages,
  COLLECT_LIST(id) AS ids, STRING_AGG(page, '' ORDER BY id DESC) AS trail FROM clicks WHERE id % 2 = 0 GROUP BY person;
CREATE TABLE distinct_calls AS SELECT page, COUNT(DISTINCT person) AS people, COUNT(*) AS n,
  SUM(DISTINCT person) FILTER (WHERE id > 9) AS later, COUNT(DISTINCT seen) AS times FROM clicks GROUP BY page;
CREATE TABLE live_values WITH (STRATEGY='multiset') AS
  SELECT page, MIN(seen) AS earliest, MAX(id) AS last, SUM(cost) AS cost FROM clicks GROUP BY page;
CREATE TABLE overall AS SELECT COUNT(*) AS n, MAX(cents) AS most FROM buys;

CREATE TABLE tumbling AS SELECT page, COUNT(DISTINCT person) AS people, MAX(seen) AS last FROM clicks
  WINDOW TUMBLING (SIZE 5 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY page;
CREATE TABLE hopping AS SELECT COUNT(*) AS n FROM clicks
  WINDOW HOPPING (SIZE 4 SECONDS, ADVANCE BY 2 SECONDS, RETENTION 15 SECONDS, GRACE PERIOD 1 SECOND);
CREATE TABLE finals AS SELECT SUM(cost) AS cost FROM clicks WINDOW TUMBLING (SIZE 3 SECONDS, GRACE PERIOD 1 SECOND) EMIT FINAL;
CREATE TABLE sessions AS SELECT person, COUNT(*) AS n FROM clicks
  WINDOW SESSION (2 SECONDS, GRACE PERIOD 1 SECOND) WHERE person < 3 GROUP BY person;

CREATE STREAM near AS SELECT c.id, b.cents FROM clicks c JOIN buys b WITHIN 2 SECONDS GRACE PERIOD 1 SECOND ON c.person = b.person;
CREATE STREAM alone AS SELECT c.id, c.seen, b.cents FROM clicks c
  FULL JOIN buys b WITHIN 1 SECOND GRACE PERIOD 1 SECOND ON c.person = b.person;
CREATE STREAM ever AS SELECT c.id, b.cents FROM clicks c JOIN buys b ON c.person = b.person WHERE c.id % 9 = 0;
CREATE STREAM located AS SELECT c.id, p.town FROM clicks c JOIN people p ON c.person = p.person WHERE c.page = 'cart';
CREATE STREAM moves AS SELECT person, town FROM people;
CREATE TABLE as_of AS SELECT b.cents, c.id FROM buys b ASOF LEFT JOIN clicks c ON b.person = c.person AND b.ts >= c.ts;

CREATE TABLE kept AS SELECT person, cents FROM buys;
CREATE TABLE pairs AS SELECT DISTINCT person, page FROM clicks;
CREATE TABLE dearest AS SELECT id, seen, cost FROM clicks ORDER BY cost DESC, seen LIMIT 3;
CREATE TABLE all_ranked WITH (STRATEGY='multiset') AS SELECT person, cents FROM buys ORDER BY cents DESC LIMIT 4;
CREATE TABLE best_each AS SELECT page, id FROM clicks QUALIFY ROW_NUMBER() OVER (PARTITION BY page ORDER BY seen DESC, id) <= 2;
CREATE TABLE running AS SELECT cents, SUM(cents) OVER (PARTITION BY person ORDER BY ts, cents) AS total FROM buys;
CREATE TABLE unbought AS SELECT person FROM clicks EXCEPT ALL SELECT person FROM buys;
CREATE TABLE everyone AS SELECT person FROM buys WHERE cents > 60 UNION ALL SELECT person FROM people;
CREATE TABLE shared AS WITH n AS (SELECT person, COUNT(*) AS n FROM buys GROUP BY person)
  SELECT a.person, b.person AS other FROM n a JOIN n b ON a.n = b.n + 1;
CREATE TABLE buyers AS SELECT person, (SELECT MAX(cents) FROM buys b WHERE b.person = p.person) AS most FROM people p
  WHERE EXISTS (SELECT 1 FROM clicks c WHERE c.person = p.person AND c.page = 'cart');
CREATE TABLE reached AS WITH RECURSIVE r (person) AS (
    SELECT person FROM buys WHERE cents < 20 UNION SELECT l.b FROM r JOIN links l ON l.a = r.person
      WHERE EXISTS (SELECT 1 FROM clicks c WHERE c.person = l.a))
  SELECT * FROM r;

SELECT page, MAX(id) AS last FROM clicks GROUP BY page EMIT CHANGES;
INSERT INTO people VALUES (0, 'Ayr', 0);

-- This came after the checkpoint, so the log has its first rows.
CREATE TABLE regions AS SELECT t.region, COUNT(*) AS n, MIN(p.person) AS least FROM people p JOIN towns t ON p.town = t.town GROUP BY t.region;

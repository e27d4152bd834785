-- Every kind of stateful operator, over three sources.
CREATE STREAM clicks (id BIGINT, person INT, page VARCHAR, cost DECIMAL(6, 2), ts BIGINT)
  WITH (PATH='clicks.csv', TIMESTAMP='ts', SORT=false);
CREATE TABLE people (person INT PRIMARY KEY, town VARCHAR, score DOUBLE, ts BIGINT)
  WITH (PATH='people.csv', TIMESTAMP='ts', VERSION='ts', SORT=false);
CREATE TABLE links (a INT, b INT, ts BIGINT) WITH (PATH='links.csv', TIMESTAMP='ts', SORT=true);

CREATE STREAM located AS SELECT c.id, c.page, p.town FROM clicks c LEFT JOIN people p ON c.person = p.person;
CREATE STREAM moves AS SELECT person, town FROM people;
CREATE STREAM carts AS SELECT id, person FROM clicks WHERE page = 'cart';
CREATE STREAM pairs AS
  SELECT c.id, k.id AS cart FROM clicks c LEFT JOIN carts k WITHIN 2 SECONDS GRACE PERIOD 1 SECOND ON c.person = k.person;

CREATE TABLE pages AS
  SELECT page, COUNT(*) AS n, SUM(cost) AS cost, MAX(id) AS top, COUNT(DISTINCT person) AS people,
    LATEST_BY_OFFSET(person) AS latest
  FROM clicks GROUP BY page;
CREATE TABLE towns AS SELECT town, SUM(score) AS score, MIN(person) AS least FROM people GROUP BY town;
CREATE TABLE hops AS
  SELECT page, COUNT(*) AS n FROM clicks
  WINDOW HOPPING (SIZE 4 SECONDS, ADVANCE BY 2 SECONDS, GRACE PERIOD 1 SECOND, RETENTION 20 SECONDS) GROUP BY page;
CREATE TABLE visits AS
  SELECT person, COUNT(*) AS n FROM clicks WINDOW SESSION (1 SECOND, GRACE PERIOD 1 SECOND) GROUP BY person EMIT FINAL;
CREATE TABLE dearest AS SELECT id, cost FROM clicks ORDER BY cost DESC, id LIMIT 3;
CREATE TABLE as_of AS
  SELECT l.a, l.ts, p.town FROM links l ASOF LEFT JOIN people p ON l.a = p.person AND l.ts >= p.ts;
CREATE TABLE ranked AS SELECT person, RANK() OVER (PARTITION BY town ORDER BY score) AS place FROM people;
CREATE TABLE reached AS
  WITH RECURSIVE r (person) AS (SELECT 0 UNION SELECT l.b FROM r JOIN links l ON l.a = r.person)
  SELECT r.person, p.town FROM r LEFT JOIN people p ON r.person = p.person;

INSERT INTO people VALUES (0, 'Ayr', 0.5, 0);

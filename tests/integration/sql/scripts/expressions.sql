-- Precedence.
SELECT 2 + 3 * 4 AS a, 10 - 2 - 3 AS b, 7 / 2 AS c, -7 % 3 AS d, NOT 1 > 2 AND 2 BETWEEN 1 AND 3 AS e, 'a' || 'b' = 'ab' AS f;
--> a | b | c | d | e | f
--> 14 | 5 | 3 | -1 | true | true
SELECT -9223372036854775808 AS lowest, 1.50 AS exact, 1e3 AS approximate, 2 ^ 10 AS power, 1 << 4 >> 2 AS shifted;
--> lowest | exact | approximate | power | shifted
--> -9223372036854775808 | 1.50 | 1000.0 | 1024.0 | 4

-- Three-valued logic.
SELECT NULL = 1 AS a, NULL IS NULL AS b, 1 IS DISTINCT FROM NULL AS c, NULL IS NOT TRUE AS d, 2 NOT IN (1, NULL) AS e, NULL OR true AS f;
--> a | b | c | d | e | f
--> NULL | true | true | true | NULL | true
SELECT (1, 2) < (1, 3) AS a, (1, 2) IN ((0, 2), (1, 2)) AS b, (1, NULL) <> (2, 2) AS c, 2 = ANY (ARRAY[1, 2]) AS d;
--> a | b | c | d
--> true | true | true | true

-- Text.
SELECT 'it''s' AS a, E'a\x41\'' AS b, 'Pond' ILIKE 'p%' AS c, '5%' LIKE '5!%' ESCAPE '!' AS d, 'abc' ~ 'b' AS e;
--> a | b | c | d | e
--> it's | aA' | true | true | true
SELECT SUBSTRING('millpond' FROM 5 FOR 2) AS a, POSITION('p' IN 'millpond') AS b, TRIM(LEADING 'm' FROM 'mill') AS c;
--> a | b | c
--> po | 5 | ill
SELECT CASE 2 WHEN 1 THEN 'one' WHEN 2 THEN 'two' END AS a, CASE WHEN false THEN 1 END AS b;
--> a | b
--> two | NULL

-- Casts and time.
SELECT '12'::INT + 1 AS a, CAST(1.25 AS DECIMAL(2, 1)) AS b, TRY_CAST('x' AS BIGINT) AS c, 1::DOUBLE PRECISION AS d;
--> a | b | c | d
--> 13 | 1.3 | NULL | 1.0
SELECT DATE '2024-01-31' + INTERVAL '1' MONTH AS a, TIMESTAMP '2024-03-01 00:00:00' - INTERVAL '1 day 1.5 hours' AS b;
--> a | b
--> 2024-02-29T00:00:00.000 | 2024-02-28T22:30:00.000
SELECT 2 * INTERVAL 5 MINUTES + TIMESTAMP '2024-01-01' AS a, EXTRACT(YEAR FROM DATE '2024-06-01') AS b, TIMESTAMPADD(HOURS, 1, TIMESTAMP '2024-01-01') AS c;
--> a | b | c
--> 2024-01-01T00:10:00.000 | 2024 | 2024-01-01T01:00:00.000
CREATE TABLE trips (began TIMESTAMP, ended TIMESTAMP);
INSERT INTO trips VALUES ('2024-01-01 10:07:00', '2024-01-01 11:07:00.1');
SELECT ended - began > INTERVAL '1 hour' AS a, EXTRACT(EPOCH FROM ended - began) AS b, TIME_BUCKET(INTERVAL 15 MINUTES, began) AS c FROM trips;
--> a | b | c
--> true | 3600.1 | 2024-01-01T10:00:00.000
SELECT INTERVAL '1 day' * 2;
--> INTERVAL '1 day' * 2
--> 2 days

-- Nested values and lambdas.
CREATE TYPE place AS STRUCT<town VARCHAR, codes ARRAY<INT>>;
CREATE TABLE homes (id INT PRIMARY KEY, at place, rooms MAP<VARCHAR, INT>);
INSERT INTO homes VALUES (1, STRUCT(town := 'Ely', codes := ARRAY[4, 5]), MAP('bed' := 2));
SELECT at->town, at.codes[2] AS code, rooms['bed'] AS beds, at->* FROM homes;
--> town | code | beds | town_1 | codes
--> Ely | 5 | 2 | Ely | [4, 5]
SELECT TRANSFORM(at->codes, x => x + id) AS a, REDUCE(at->codes, 0, (s, x) => s + ARRAY_MAX(TRANSFORM([1], y => x * y))) AS b FROM homes;
--> a | b
--> [5, 6] | 9

-- Keywords are names where nothing else makes sense.
CREATE TABLE odd (timestamp INT, date INT, hour INT, key INT, value INT, interval INT, "select" INT, `a b` INT);
INSERT INTO odd VALUES (1, 2, 3, 4, 5, 6, 7, 8);
SELECT timestamp + date AS end, hour hours, key, value, interval, "SELECT", odd.`a b` FROM public.odd;
--> end | hours | key | value | interval | select | a b
--> 3 | 3 | 4 | 5 | 6 | 7 | 8

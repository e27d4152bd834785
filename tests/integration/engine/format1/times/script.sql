-- Times in every place where an operator saves a value.
CREATE STREAM calls (id INT, line INT, began TIMESTAMP, alarm TIME, slot TIMESTAMPTZ, rings ARRAY<STRUCT<at TIMESTAMP>>, ts BIGINT)
  WITH (PATH='calls.jsonl', TIMESTAMP='ts');
CREATE TABLE slots (slot TIMESTAMP PRIMARY KEY, opens TIME, changed TIMESTAMP) WITH (PATH='slots.jsonl', VERSION='changed');
CREATE TABLE alarms (alarm TIME PRIMARY KEY, notes MAP<VARCHAR, TIMESTAMP>) WITH (PATH='alarms.jsonl');
CREATE TABLE ticks (at TIMESTAMP, n INT) WITH (PATH='ticks.jsonl');

CREATE TABLE picked AS SELECT slot, COUNT(began) AS n, SUM(id) AS ids, MIN(began) AS earliest, MAX(alarm) AS latest,
  ARG_MAX(alarm, began) AS last_alarm, LATEST_BY_OFFSET(rings) AS rings, TOPK(began, 2) AS top, MODE(alarm) AS usual,
  STRING_AGG(CAST(id AS VARCHAR), ' ' ORDER BY alarm DESC, began) AS ordered, COLLECT_SET(alarm) AS alarms,
  COUNT(DISTINCT alarm) AS kinds FROM calls GROUP BY slot;
CREATE TABLE live WITH (STRATEGY='multiset') AS
  SELECT line, MIN(began) AS earliest, MAX(alarm) AS latest, COUNT(alarm) AS n FROM calls GROUP BY line;
CREATE TABLE windows WITH (STRATEGY='multiset') AS SELECT slot, MIN(began) AS earliest, COUNT(DISTINCT alarm) AS kinds FROM calls
  WINDOW TUMBLING (SIZE 8 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY slot;
CREATE TABLE sessions AS SELECT slot, MAX(began) AS last FROM calls WINDOW SESSION (3 SECONDS, GRACE PERIOD 1 SECOND) GROUP BY slot;
CREATE STREAM near AS SELECT a.id, a.slot, a.began, b.alarm FROM calls a
  LEFT JOIN calls b WITHIN 6 SECONDS GRACE PERIOD 1 SECOND ON a.slot = b.slot AND a.line = b.line + 1;
CREATE TABLE kept AS SELECT began, rings FROM calls WHERE line = 0;
CREATE TABLE pairs AS SELECT DISTINCT slot, alarm FROM calls;
CREATE TABLE newest AS SELECT slot, id, began FROM calls
  QUALIFY ROW_NUMBER() OVER (PARTITION BY slot ORDER BY alarm DESC NULLS FIRST, began) <= 3;

-- This came after the checkpoint, so the log has its first rows.
CREATE TABLE opened AS SELECT opens, MAX(slot) AS last FROM slots GROUP BY opens;

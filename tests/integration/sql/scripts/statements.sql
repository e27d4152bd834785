CREATE TABLE accounts (bank VARCHAR, number INT, cents BIGINT, PRIMARY KEY (number, bank));
CREATE TABLE IF NOT EXISTS accounts (other INT);
CREATE MATERIALIZED VIEW totals (bank, total) AS SELECT bank, SUM(cents) FROM accounts GROUP BY bank;
DESCRIBE accounts;
--> column | type | key
--> bank | VARCHAR | PRIMARY KEY
--> number | INT | PRIMARY KEY
--> cents | BIGINT | NULL

-- Writes.
INSERT INTO accounts (number, bank) VALUES (1, 'a');
INSERT INTO accounts VALUES ('a', 2, 50), ('a', 2, 70), ('b', 1, (SELECT COUNT(*) FROM accounts));
UPDATE accounts AS mine SET cents = (SELECT MAX(cents) FROM accounts WHERE bank = mine.bank) + 1 WHERE cents IS NULL;
INSERT INTO accounts SELECT 'c', number, cents FROM accounts ORDER BY cents DESC LIMIT 1;
DELETE FROM accounts WHERE number = 2;
SELECT * FROM accounts;
--> bank | number | cents
--> a | 1 | 71
--> b | 1 | 1
--> c | 1 | 71
BEGIN; TRUNCATE accounts; ROLLBACK;
START TRANSACTION ISOLATION LEVEL SERIALIZABLE; UPDATE accounts SET bank = 'a', number = 5 WHERE bank = 'b'; END;
SELECT * FROM totals;
--> bank | total
--> a | 72
--> c | 71

-- Replacing a view rebuilds those that read it.
CREATE VIEW richest AS SELECT MAX(total) AS most FROM totals;
CREATE OR REPLACE VIEW totals AS SELECT bank, MIN(cents) AS total FROM accounts GROUP BY bank;
SELECT * FROM richest;
--> most
--> 71
CREATE OR REPLACE VIEW totals AS SELECT bank FROM accounts;
--> Invalid error: richest would no longer be valid: there is no column called total
-->   CREATE OR REPLACE VIEW totals AS SELECT bank FROM accounts;
-->   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
CREATE OR REPLACE VIEW totals AS SELECT most AS total FROM richest;
--> Invalid error: totals would read itself
-->   CREATE OR REPLACE VIEW totals AS SELECT most AS total FROM richest;
-->                          ^^^^^^
CREATE OR REPLACE TABLE accounts (bank VARCHAR, cents BIGINT);
--> Invalid error: the new definition of accounts would lose its rows
-->   CREATE OR REPLACE TABLE accounts (bank VARCHAR, cents BIGINT);
-->   ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
--> hint: to accept the loss, use DROP … CASCADE and create them again, or edit the script and give EngineBuilder::rebuild("accounts")
DROP TABLE accounts;
--> Invalid error: totals depends on this
-->   DROP TABLE accounts;
-->              ^^^^^^^^
--> hint: drop totals first, or add CASCADE
DROP TABLE IF EXISTS nothing, accounts CASCADE;
SHOW TABLES;
--> name | kind | origin | topic | key_format | value_format | failure

-- Variables, formats and changes of a stream's columns.
DEFINE topic = 'readings';
CREATE STREAM ${topic} (id INT KEY, value DOUBLE) WITH (KAFKA_TOPIC='raw-${topic}', FORMAT='json');
CREATE STREAM doubled WITH (VALUE_FORMAT='DELIMITED') AS SELECT *, value * 2 FROM readings;
ALTER STREAM readings ADD COLUMN unit VARCHAR;
SHOW STREAMS;
--> name | kind | origin | topic | key_format | value_format | failure
--> readings | stream | source | raw-readings | JSON | JSON | NULL
--> doubled | stream | view | NULL | JSON | DELIMITED | NULL
DESCRIBE doubled;
--> column | type | key
--> id | INT | KEY
--> value | DOUBLE | NULL
--> unit | VARCHAR | NULL
--> KSQL_COL_0 | DOUBLE | NULL
SELECT '${topic}, $${topic}, ${other}' AS text;
--> text
--> readings, ${topic}, ${other}
UNDEFINE topic;
DESCRIBE ${topic};
--> Invalid error: this variable has no value
-->   DESCRIBE ${topic}
-->            ^^^^^^^^
--> hint: give it one first, with DEFINE name = 'value'
SET 'ksql.persistence.default.format.key' = 'json';
SHOW PROPERTIES;
--> name | value
--> ksql.persistence.default.format.key | json

ASSERT STREAM readings (id INT KEY, value DOUBLE, unit STRING) WITH (KAFKA_TOPIC='raw-readings', VALUE_FORMAT='JSON');
ASSERT STREAM readings (id INT, value DOUBLE, unit STRING);
--> Assertion error: readings has the columns (id INT KEY, value DOUBLE, unit VARCHAR)
-->   ASSERT STREAM readings (id INT, value DOUBLE, unit STRING);
-->                 ^^^^^^^^
ASSERT STREAM doubled WITH (KEY_FORMAT='AVRO');
--> Assertion error: the KEY_FORMAT of doubled is JSON, not AVRO
-->   ASSERT STREAM doubled WITH (KEY_FORMAT='AVRO');
-->                 ^^^^^^^
ASSERT TABLE readings;
--> Assertion error: readings is a stream, not a table
-->   ASSERT TABLE readings;
-->                ^^^^^^^^

-- A script that knows nothing of the sessions' statements, but uses what they left.
CREATE TABLE newest AS SELECT id, CAST(home AS place) AS home FROM things WHERE id >= ${least};

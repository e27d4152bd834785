\set ON_ERROR_STOP on
\pset footer off
SET TIME ZONE 'Asia/Kathmandu';
INSERT INTO kinds VALUES (
    1, 't', -5, 0.1, 12.5, E'a\tb', '\x00ff', '2024-03-04', '23:59:59.5', '2024-03-10 02:30', '2024-03-04 23:30-03:30',
    '1 mon -3 days 00:00:05', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b":1,"a":[null]}', '{"b":  1}', '{1,NULL}', '{"a,b",""}'
);
\x on
SELECT * FROM kinds;
\x off
\copy (SELECT id, instant, words FROM kinds) TO pstdout WITH (FORMAT csv, HEADER)
\pset tuples_only on
\pset format unaligned
\d kinds
\o /dev/null
\l
\d
\d+
\dt
\dt+ kind*
\dv
\di
\dm
\ds
\df
\dT
\du
\dx
\dn+
\d+ kinds
\d labels
\d+ labels
\d by_day
\o

CREATE TABLE kinds (
    id integer PRIMARY KEY,
    flag boolean,
    big bigint,
    ratio double precision,
    price numeric(12, 4),
    label text NOT NULL DEFAULT 'none',
    blob bytea,
    day date,
    clock time,
    wall timestamp,
    instant timestamptz,
    took interval,
    token uuid,
    doc jsonb,
    raw json,
    numbers integer[],
    words text[],
    CONSTRAINT fair_price CHECK (price > 0),
    CONSTRAINT one_token UNIQUE (token)
);
CREATE INDEX by_day ON kinds (day, big);
CREATE VIEW labels AS SELECT label, count(*) AS n FROM kinds GROUP BY label;

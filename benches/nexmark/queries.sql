-- The Nexmark queries, each as a view called `result`. After `-- reference` comes DuckDB's query, where the view's own
-- will not do. Query 10 writes to a file system. Query 12 windows by the clock, which no reference could reproduce,
-- so here it windows by event time. Times are epoch milliseconds, and `n` is a record's place in its file.

-- query 0: pass every bid through
CREATE STREAM result AS SELECT auction, bidder, price, date_time, extra FROM bid;

-- query 1: convert the currency
CREATE STREAM result AS SELECT auction, bidder, 0.908 * price AS price, date_time, extra FROM bid;

-- query 2: select some auctions
CREATE STREAM result AS SELECT auction, price FROM bid WHERE auction % 123 = 0;

-- query 3: sellers in three states
CREATE STREAM result AS SELECT p.name, p.city, p.state, a.id FROM auction a JOIN person p ON a.seller = p.id
  WHERE a.category = 10 AND p.state IN ('or', 'id', 'ca');

-- query 4: the average winning bid in each category
CREATE TABLE result AS SELECT category, AVG(winning) AS average FROM (
    SELECT a.category, MAX(b.price) AS winning FROM auction a JOIN bid b ON a.id = b.auction
    WHERE b.date_time BETWEEN a.date_time AND a.expires GROUP BY a.id, a.category
  ) AS won GROUP BY category;

-- query 5: the auctions with the most bids in a sliding window
CREATE TABLE counts AS SELECT auction, COUNT(*) AS bids FROM bid
  WINDOW HOPPING (SIZE 10 SECONDS, ADVANCE BY 2 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY auction EMIT FINAL;
CREATE TABLE result AS SELECT auction, bids, windowstart FROM counts
  QUALIFY RANK() OVER (PARTITION BY windowstart ORDER BY bids DESC) = 1;
-- reference
SELECT auction, COUNT(*) AS bids, (date_time // 2000 - hop) * 2000 AS start FROM bid, range(5) AS hops(hop)
  GROUP BY auction, start QUALIFY RANK() OVER (PARTITION BY start ORDER BY bids DESC) = 1

-- query 6: each seller's average over their last ten auctions
CREATE TABLE result AS SELECT seller, id,
    AVG(winning) OVER (PARTITION BY seller ORDER BY expires, id ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS average
  FROM (
    SELECT a.id, a.seller, a.expires, MAX(b.price) AS winning FROM auction a JOIN bid b ON a.id = b.auction
    WHERE b.date_time BETWEEN a.date_time AND a.expires GROUP BY a.id, a.seller, a.expires
  ) AS won;

-- query 7: the highest bids of every ten seconds
CREATE TABLE result AS SELECT auction, price, bidder, date_time, extra FROM bid
  QUALIFY RANK() OVER (PARTITION BY date_time / 10000 ORDER BY price DESC) = 1;

-- query 8: people who sell within the ten seconds in which they registered
CREATE TABLE newcomers AS SELECT id, name FROM person
  WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY id, name;
CREATE TABLE sellers AS SELECT seller FROM auction
  WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY seller;
CREATE TABLE result AS SELECT p.id, p.name, p.windowstart AS opens FROM newcomers p
  JOIN sellers s ON p.id = s.seller AND p.windowstart = s.windowstart;
-- reference
SELECT DISTINCT p.id, p.name, p.date_time // 10000 * 10000 FROM person p
  JOIN auction a ON p.id = a.seller AND p.date_time // 10000 = a.date_time // 10000

-- query 9: each auction's winning bid
CREATE TABLE result AS SELECT a.id, a.item_name, a.description, a.initial_bid, a.reserve, a.date_time, a.expires,
    a.seller, a.category, a.extra, b.bidder, b.price, b.date_time AS bid_time, b.extra AS bid_extra
  FROM auction a JOIN bid b ON a.id = b.auction WHERE b.date_time BETWEEN a.date_time AND a.expires
  QUALIFY ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.n) = 1;

-- query 11: the bids in each bidder's sessions
CREATE TABLE result AS SELECT bidder, COUNT(*) AS bids FROM bid
  WINDOW SESSION (10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY bidder;
-- reference
WITH gaps AS (
    SELECT bidder, date_time, n, date_time - LAG(date_time) OVER (PARTITION BY bidder ORDER BY n) AS gap FROM bid
  ), numbered AS (
    SELECT *, COUNT(*) FILTER (WHERE gap > 10000) OVER (PARTITION BY bidder ORDER BY n) AS nth FROM gaps
  )
SELECT bidder, COUNT(*), MIN(date_time), MAX(date_time) FROM numbered GROUP BY bidder, nth

-- query 12: each bidder's bids in every ten seconds
CREATE TABLE result AS SELECT bidder, COUNT(*) AS bids FROM bid
  WINDOW TUMBLING (SIZE 10 SECONDS, GRACE PERIOD 0 SECONDS) GROUP BY bidder;
-- reference
SELECT bidder, COUNT(*), date_time // 10000 * 10000 AS start, start + 10000 FROM bid GROUP BY bidder, start

-- query 13: look each bid up in a table
CREATE STREAM result AS SELECT b.auction, b.bidder, b.price, b.date_time, s.label FROM bid b
  JOIN side_input s ON b.auction % 10000 = s.id;

-- query 14: calculate
CREATE STREAM result AS SELECT auction, bidder, 0.908 * price AS price,
    CASE WHEN date_time / 3600000 % 24 BETWEEN 8 AND 18 THEN 'day'
      WHEN date_time / 3600000 % 24 NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'other' END AS time_of_day,
    date_time, extra, LENGTH(extra) - LENGTH(REPLACE(extra, 'c', '')) AS letters
  FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- query 15: a day's bids, bidders and auctions, by level of price
CREATE TABLE result AS SELECT date_time / 86400000 AS day_number, COUNT(*) AS bids,
    COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
    COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
    COUNT(DISTINCT bidder) AS bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
    COUNT(DISTINCT auction) AS auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
  FROM bid GROUP BY 1;

-- query 16: the same for each channel
CREATE TABLE result AS SELECT channel, date_time / 86400000 AS day_number,
    MAX(date_time / 60000 % 1440) AS last_minute, COUNT(*) AS bids,
    COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
    COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
    COUNT(DISTINCT bidder) AS bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
    COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
    COUNT(DISTINCT auction) AS auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
    COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
  FROM bid GROUP BY 1, 2;

-- query 17: each auction's daily statistics
CREATE TABLE result AS SELECT auction, date_time / 86400000 AS day_number, COUNT(*) AS bids,
    COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
    COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
    COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
    MIN(price) AS lowest, MAX(price) AS highest, AVG(price) AS average, SUM(price) AS total
  FROM bid GROUP BY 1, 2;

-- query 18: each bidder's last bid in each auction
CREATE TABLE result AS SELECT auction, bidder, price, channel, url, date_time, extra FROM bid
  QUALIFY ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY n DESC) = 1;

-- query 19: each auction's ten highest bids
CREATE TABLE result AS SELECT auction, bidder, price, channel, url, date_time, extra,
    ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, n) AS place
  FROM bid QUALIFY place <= 10;

-- query 20: bids with their auctions, in one category
CREATE STREAM result AS SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.date_time, b.extra, a.item_name,
    a.description, a.initial_bid, a.reserve, a.date_time AS opened, a.expires, a.seller, a.category,
    a.extra AS auction_extra
  FROM bid b JOIN auction a ON b.auction = a.id WHERE a.category = 10;

-- query 21: the channel's number, from its name or from the address
CREATE STREAM result AS SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
  FROM bid WHERE url LIKE '%&channel!_id=%' ESCAPE '!' OR LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu');
-- reference
SELECT auction, bidder, price, channel,
    CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
      ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END
  FROM bid WHERE CONTAINS(url, '&channel_id=') OR LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu')

-- query 22: the directories of the address
CREATE STREAM result AS SELECT auction, bidder, price, channel,
    SPLIT_PART(url, '/', 4) AS dir1, SPLIT_PART(url, '/', 5) AS dir2, SPLIT_PART(url, '/', 6) AS dir3
  FROM bid;

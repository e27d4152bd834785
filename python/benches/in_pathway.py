"""A workload of the yardstick in Pathway: in_pathway.py WORKLOAD INPUT OUTPUT. It prints its seconds.

The file is one commit, which spares it every state in between.
"""

import sys
import time

import pathway as pw

workload, source, changes = sys.argv[1:]
columns = {"restaurant_id": int, "amount": int}
start = time.perf_counter()

if workload == "stream_sum":
    rows = pw.io.csv.read(source, schema=pw.schema_from_types(**columns), mode="static")
else:
    # Of the ways to take each key's last record, this is quicker than argmax and than a connector with upserts.
    schema = pw.schema_from_types(**columns, order_id=int, ts=int, __deleted=bool)
    log = pw.io.csv.read(source, schema=schema, mode="static")
    record = pw.make_tuple(log.ts, log["__deleted"], log.restaurant_id, log.amount)
    newest = log.groupby(log.order_id).reduce(last=pw.reducers.max(record))
    rows = newest.filter(~pw.this.last[1]).select(restaurant_id=pw.this.last[2], amount=pw.this.last[3])

result = rows.groupby(rows.restaurant_id).reduce(
    rows.restaurant_id, n=pw.reducers.count(), total=pw.reducers.sum(rows.amount)
)
pw.io.csv.write(result, changes)
pw.run(monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)
print(time.perf_counter() - start)

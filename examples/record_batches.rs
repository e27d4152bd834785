//! A table that follows the snapshots of another system, which come as Arrow batches, and a view's changes as batches.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::sync::Arc;

use millpond::Engine;
use millpond::arrow_array::cast::AsArray;
use millpond::arrow_array::types::Int64Type;
use millpond::arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};

fn snapshot(orders: &[(i64, &str, i64)]) -> Result<RecordBatch, Box<dyn Error>> {
    let ids: ArrayRef = Arc::new(orders.iter().map(|order| order.0).collect::<Int64Array>());
    let shops: ArrayRef = Arc::new(StringArray::from_iter_values(orders.iter().map(|order| order.1)));
    let cents: ArrayRef = Arc::new(orders.iter().map(|order| order.2).collect::<Int64Array>());
    Ok(RecordBatch::try_from_iter([("id", ids), ("shop", shops), ("cents", cents)])?)
}

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    let mut engine = Engine::builder().build()?;
    engine.execute(
        "CREATE TABLE orders (id BIGINT PRIMARY KEY, shop VARCHAR, cents BIGINT);
         CREATE TABLE revenue AS SELECT shop, SUM(cents) AS cents FROM orders GROUP BY shop;",
    )?;
    engine.insert_arrow("orders", [snapshot(&[(1, "north", 900), (2, "north", 300), (3, "south", 50)])?])?;
    engine.commit()?;
    // It begins with the rows that there are.
    let mut revenue = engine.subscribe("revenue")?.skip(1);

    let changed = engine.replace_arrow("orders", [snapshot(&[(1, "north", 900), (3, "south", 50)])?])?;
    engine.commit()?;
    assert_eq!(changed, 1);

    let changes = revenue.next().ok_or("the view has gone")??;
    let batch = changes.to_arrow().next().ok_or("nothing has changed")??;
    println!("{batch:?}");
    assert_eq!(batch["cents"].as_primitive::<Int64Type>().values(), &[1200, 900]);
    assert_eq!(batch["__diff"].as_primitive::<Int64Type>().values(), &[-1, 1]);
    Ok(())
}

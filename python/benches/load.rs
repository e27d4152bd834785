//! What `loading.py` compares a frame's load with: the same record batches, given to the library by Rust.
//!
//! Its arguments are `insert` or `load`, a Parquet file, a number of workers, a `CREATE` of `sales`, and a query. It
//! prints the seconds and the query's one value.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::fs::File;
use std::time::Instant;

use millpond::Engine;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

/// The package has it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH_ROWS: usize = 1 << 17;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [way, path, workers, create, query] = &arguments[..] else {
        return Err("usage: load WAY FILE WORKERS CREATE QUERY".into());
    };
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?.with_batch_size(BATCH_ROWS).build()?;
    let batches = reader.collect::<Result<Vec<_>, _>>()?;

    let mut engine = Engine::builder().workers(workers.parse()?).build()?;
    let start = Instant::now();
    engine.execute(create)?;
    match way.as_str() {
        "insert" => engine.insert_arrow("sales", &batches)?,
        "load" => engine.load_arrow("sales", &batches)?,
        _ => return Err("the way is insert or load".into()),
    };
    engine.commit()?;
    let seconds = start.elapsed().as_secs_f64();
    println!("{seconds} {}", engine.query(query, ())?.deserialize::<i64>()?[0]);
    Ok(())
}

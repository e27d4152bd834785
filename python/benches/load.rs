//! What `loading.py` compares a frame's load with: the same record batches, given to the library by Rust.
//!
//! Its arguments are a Parquet file, a number of workers, a `CREATE` of `sales`, and a query. For each way to load, it
//! prints the seconds and the query's one value.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::fs::File;
use std::time::Instant;

use arrow_array::RecordBatch;
use millpond::Engine;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

/// The package has it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BATCH_ROWS: usize = 1 << 17;

type Load = fn(&mut Engine, &[RecordBatch]) -> millpond::Result<u64>;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [path, workers, create, query] = &arguments[..] else {
        return Err("usage: load FILE WORKERS CREATE QUERY".into());
    };
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path)?)?.with_batch_size(BATCH_ROWS).build()?;
    let batches = reader.collect::<Result<Vec<_>, _>>()?;

    let in_one_step: Load = |engine, batches| engine.insert_arrow("sales", batches);
    let in_steps: Load = |engine, batches| engine.load_arrow("sales", batches);
    for load in [in_one_step, in_steps] {
        let mut engine = Engine::builder().workers(workers.parse()?).build()?;
        let start = Instant::now();
        engine.execute(create)?;
        load(&mut engine, &batches)?;
        engine.commit()?;
        let seconds = start.elapsed().as_secs_f64();
        println!("{seconds} {}", engine.query(query, ())?.deserialize::<i64>()?[0]);
    }
    Ok(())
}

//! Loading Arrow batches into an engine, against reading the same rows from a Parquet file, and the way back out.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use millpond::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use millpond::{Engine, Value};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROWS: usize = 5_000_000;
const BATCH_ROWS: usize = 125_000;
const TURNS: usize = 5;

const VIEW: &str = "CREATE TABLE totals AS SELECT shop, COUNT(*), SUM(cents), MAX(weight) FROM sales GROUP BY shop";
const SOURCES: [(&str, &str); 2] = [
    ("stream", "CREATE STREAM sales (id BIGINT, shop VARCHAR, cents BIGINT, weight DOUBLE)"),
    ("keyed table", "CREATE TABLE sales (id BIGINT PRIMARY KEY, shop VARCHAR, cents BIGINT, weight DOUBLE)"),
];

fn batches() -> Result<Vec<RecordBatch>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut batches = Vec::new();
    for first in (0..ROWS as i64).step_by(BATCH_ROWS) {
        let ids = first..first + BATCH_ROWS as i64;
        let shops = StringArray::from_iter_values(ids.clone().map(|_| format!("shop {}", random.u32(..1000))));
        let cents = Int64Array::from_iter_values(ids.clone().map(|_| random.i64(0..10_000)));
        let weights = Float64Array::from_iter_values(ids.clone().map(|_| random.f64()));
        batches.push(RecordBatch::try_from_iter([
            ("id", Arc::new(Int64Array::from_iter_values(ids)) as ArrayRef),
            ("shop", Arc::new(shops)),
            ("cents", Arc::new(cents)),
            ("weight", Arc::new(weights)),
        ])?);
    }
    Ok(batches)
}

fn write_parquet(batches: &[RecordBatch], path: &Path) -> Result<()> {
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let properties = properties.set_max_row_group_row_count(Some(BATCH_ROWS)).build();
    let mut writer = ArrowWriter::try_new(File::create(path)?, batches[0].schema(), Some(properties))?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    writer.close()?;
    Ok(())
}

/// The seconds until the view is current, and the engine with the view's rows.
fn load(script: &str, batches: &[RecordBatch]) -> Result<(f64, Engine, Vec<Vec<Value>>)> {
    let mut engine = Engine::builder().workers(2).build()?;
    let start = Instant::now();
    engine.execute(script)?;
    engine.insert_arrow("sales", batches)?;
    let totals = engine.query("SELECT * FROM totals", ())?;
    Ok((start.elapsed().as_secs_f64(), engine, totals.iter().collect()))
}

fn read_out(engine: &mut Engine) -> Result<f64> {
    let start = Instant::now();
    let mut rows = 0;
    for batch in engine.query("SELECT * FROM sales", ())?.to_arrow() {
        rows += batch?.num_rows();
    }
    assert_eq!(rows, ROWS);
    Ok(start.elapsed().as_secs_f64())
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn main() -> Result<()> {
    let batches = batches()?;
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("sales.parquet");
    write_parquet(&batches, &file)?;

    println!("| Into a | Parquet, seconds | Arrow, seconds | Ratio | Out as Arrow, seconds |\n|---|---|---|---|---|");
    for (name, source) in SOURCES {
        let [mut of_file, mut of_batches, mut ratios, mut out] = std::array::from_fn(|_| Vec::new());
        for _ in 0..TURNS {
            let (file_seconds, engine, expected) =
                load(&format!("{source} WITH (PATH='{}'); {VIEW}", file.display()), &[])?;
            drop(engine);
            let (seconds, mut engine, totals) = load(&format!("{source}; {VIEW}"), &batches)?;
            assert_eq!(totals, expected);
            of_file.push(file_seconds);
            of_batches.push(seconds);
            ratios.push(seconds / file_seconds);
            if !engine.relations()[0].is_stream {
                out.push(read_out(&mut engine)?);
            }
        }
        let out = if out.is_empty() { String::new() } else { format!("{:.2}", median(out)) };
        println!("| {name} | {:.2} | {:.2} | {:.2} | {out} |", median(of_file), median(of_batches), median(ratios));
    }
    Ok(())
}

//! How fast `millpond run` reads the same rows in each format, into a small aggregate of all their columns.
//!
//! Run `cargo bench --bench formats`, with a number of rows after `--` if five million will not do.
#![allow(clippy::print_stdout)]

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const TRIES: usize = 3;
const FILES: [&str; 6] = ["sales.csv", "sales.jsonl", "sales.parquet", "sales.avro", "sales.csv.gz", "sales.csv.zst"];

const SOURCE: &str = "CREATE STREAM sales (id BIGINT, shop VARCHAR, customer BIGINT, amount DOUBLE, at TIMESTAMP);";
const VIEW: &str =
    "CREATE TABLE totals AS SELECT shop, MAX(id), MAX(customer), MAX(amount), MAX(at) FROM sales GROUP BY shop;";

fn main() {
    let rows = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(5_000_000);
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path();
    write_sales(&dir.join(FILES[0]), rows);
    fs::write(dir.join("copy.sql"), SOURCE).unwrap();
    fs::write(dir.join("totals.sql"), format!("{SOURCE}\n{VIEW}")).unwrap();
    let expected = millpond(dir, "totals.sql", FILES[0], "totals=-");

    println!("{:14} {:>8} {:>8} {:>8} {:>12}", "file", "MB", "seconds", "MB/s", "M rows/s");
    for file in FILES {
        if file != FILES[0] {
            millpond(dir, "copy.sql", FILES[0], &format!("sales={file}"));
        }
        let time = |_| {
            let start = Instant::now();
            assert_eq!(millpond(dir, "totals.sql", file, "totals=-"), expected, "{file} gave other totals");
            start.elapsed().as_secs_f64()
        };
        let seconds = (0..TRIES).map(time).fold(f64::INFINITY, f64::min);
        let megabytes = fs::metadata(dir.join(file)).unwrap().len() as f64 / 1e6;
        let millions = rows as f64 / 1e6;
        println!("{file:14} {megabytes:8.0} {seconds:8.2} {:8.0} {:12.1}", megabytes / seconds, millions / seconds);
    }
}

fn write_sales(path: &Path, rows: i64) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    writeln!(file, "id,shop,customer,amount,at").unwrap();
    for id in 0..rows {
        let at = jiff::Timestamp::from_millisecond(1_735_689_600_000 + 20 * id).unwrap();
        let shop = random.u32(..100);
        let customer = random.u32(..400_000);
        let cents = random.u32(..1_000_000);
        writeln!(file, "{id},shop-{shop},{customer},{}.{:02},{at:.3}", cents / 100, cents % 100).unwrap();
    }
    file.flush().unwrap();
}

/// Runs a script to its end, and gives what it printed.
fn millpond(dir: &Path, script: &str, input: &str, output: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_millpond"));
    command.current_dir(dir).args(["run", script, "--input", &format!("sales={input}"), "--output", output]);
    let finished = command.output().unwrap();
    assert!(finished.status.success(), "{}", String::from_utf8_lossy(&finished.stderr));
    String::from_utf8(finished.stdout).unwrap()
}
